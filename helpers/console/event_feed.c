#include "helpers/console/event_feed.h"

#include "host/layers/events/journal.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* That is some 20,000 events of the usual size. */
enum { FEED_BYTES_MAX = 6 * 1024 * 1024 };

struct log_file {
    int descriptor;
    uint64_t inode; /* 0 if it is missing. */
    uint64_t size;
};

struct event_cursor event_cursor_parse(const char *text)
{
    struct event_cursor cursor = {0};
    const bool valid = text != NULL && text_read_number(&text, &cursor.inode) && *text++ == ':' &&
                       text_read_number(&text, &cursor.offset);
    return valid ? cursor : (struct event_cursor){0};
}

json_t *event_cursor_describe(struct event_cursor cursor)
{
    return json_sprintf("%" PRIu64 ":%" PRIu64, cursor.inode, cursor.offset);
}

static struct log_file open_log(unsigned age)
{
    char *const path = journal_path(age);
    struct log_file file = {.descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    struct stat status;
    if (file.descriptor >= 0 && fstat(file.descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        file.inode = status.st_ino;
        file.size = (uint64_t)status.st_size;
    }
    free(path);
    return file;
}

/* Where the cursor leaves off in the file. One that was emptied starts again. */
static uint64_t start_in(const struct log_file *file, struct event_cursor cursor)
{
    return file->inode == cursor.inode && cursor.offset <= file->size ? cursor.offset : 0;
}

/* Appends the whole lines from `start` on that fit `room`. Returns the offset after them. */
static uint64_t append_lines(const struct log_file *file, uint64_t start, uint64_t room,
                             struct buffer *lines)
{
    const uint64_t from = file->size - start > room ? file->size - room : start;
    const size_t wanted = (size_t)(file->size - from);
    char *const text = memory_allocate(wanted + 1);
    const ssize_t count = wanted > 0 ? pread(file->descriptor, text, wanted, (off_t)from) : 0;
    const char *const last = count > 0 ? memrchr(text, '\n', (size_t)count) : NULL;
    if (last != NULL) {
        const char *const first =
            from > start ? (const char *)memchr(text, '\n', (size_t)count) + 1 : text;
        text_append_escaped(lines, (struct bytes){first, (size_t)(last + 1 - first)},
                            TEXT_ESCAPE_BINARY);
    }
    const uint64_t end = last != NULL ? from + (uint64_t)(last + 1 - text) : start;
    free(text);
    return end;
}

void event_feed_read(struct event_cursor *cursor, struct buffer *lines)
{
    struct log_file current = open_log(0);
    const uint64_t start = start_in(&current, *cursor);
    if (current.inode != 0 && current.inode != cursor->inode && current.size < FEED_BYTES_MAX) {
        struct log_file older = open_log(1);
        if (older.inode != current.inode && (cursor->inode == 0 || older.inode == cursor->inode)) {
            append_lines(&older, start_in(&older, *cursor), FEED_BYTES_MAX - current.size, lines);
        }
        io_close(&older.descriptor);
    }
    if (current.inode != 0) {
        *cursor = (struct event_cursor){current.inode,
                                        append_lines(&current, start, FEED_BYTES_MAX, lines)};
    }
    io_close(&current.descriptor);
}
