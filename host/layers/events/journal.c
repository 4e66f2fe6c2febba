#include "host/layers/events/journal.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROTATIONS_MAX = 4 };

char *journal_path(unsigned age)
{
    return age == 0 ? text_format("%s/events.jsonl", folders()->state)
                    : text_format("%s/events.%u.jsonl", folders()->state, age);
}

static void rotate(void)
{
    for (unsigned age = JOURNAL_OLDER_FILES; age > 0; age--) {
        char *const newer = journal_path(age - 1);
        char *const older = journal_path(age);
        rename(newer, older);
        free(newer);
        free(older);
    }
}

/* Locks the current file once it has room for `length` more bytes. */
static int lock_with_room(const char *path, size_t length, struct stat *status)
{
    for (int attempt = 0; attempt < ROTATIONS_MAX; attempt++) {
        int file = locked_file_lock(path);
        if (file < 0 && errno == ENOENT && io_make_folders(folders()->state, 0700)) {
            file = locked_file_lock(path);
        }
        if (file < 0 || fstat(file, status) != 0) {
            io_close(&file);
            return -1;
        }
        if ((uint64_t)status->st_size + length <= JOURNAL_BYTES_MAX) {
            return file;
        }
        rotate();
        io_close(&file);
    }
    errno = EFBIG;
    return -1;
}

/* A machine that lost power can leave half a line, which must not spoil the next one. */
static bool end_last_line(int file, off_t size)
{
    char last = '\n';
    return size == 0 || pread(file, &last, 1, size - 1) != 1 || last == '\n' ||
           io_write_all(file, "\n", 1);
}

bool journal_append(struct bytes lines)
{
    char *const path = journal_path(0);
    struct stat status;
    int file = lock_with_room(path, lines.length + 1, &status);
    free(path);
    if (file < 0) {
        return false;
    }
    const bool written = ((status.st_mode & 077) == 0 || fchmod(file, 0600) == 0) &&
                         end_last_line(file, status.st_size) &&
                         io_write_all(file, lines.data, lines.length);
    const int error = errno;
    if (!written && ftruncate(file, status.st_size) != 0) {
        end_last_line(file, lseek(file, 0, SEEK_END));
    }
    io_close(&file);
    errno = error;
    return written;
}

bool journal_starts_or_ends_job(const json_t *event)
{
    /* The refusal of a host tool's call also names the job that made the call. */
    return value_member_is(event, "event", "job_started") ||
           value_member_is(event, "event", "execution") ||
           (value_member_is(event, "event", "refusal") &&
            value_member_is(event, "tool", "start_process"));
}

static json_t *find_in_file(FILE *file, const char *id)
{
    json_t *latest = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
        json_t *const event =
            strstr(line, id) != NULL ? json_loadb(line, (size_t)length, 0, NULL) : NULL;
        if (value_member_is(event, "job_id", id) && journal_starts_or_ends_job(event)) {
            json_decref(latest);
            latest = json_incref(event);
        }
        json_decref(event);
    }
    free(line);
    return latest;
}

json_t *journal_find_job(const char *id)
{
    json_t *event = NULL;
    for (unsigned age = 0; event == NULL && age <= JOURNAL_OLDER_FILES; age++) {
        char *const path = journal_path(age);
        FILE *const file = fopen(path, "re");
        if (file != NULL) {
            event = find_in_file(file, id);
            fclose(file);
        }
        free(path);
    }
    return event;
}
