#include "helpers/history/running.h"

#include "helpers/history/pending.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"
#include "runtime/base/secret.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_BYTES_MAX = 16 * 1024 * 1024 };

static struct {
    int folder;
    int file;
    struct secret name;
    int64_t session;
    json_t *work;
} own = {.folder = -1, .file = -1, .session = INT64_MAX};

json_t *running_own(void)
{
    own.work = own.work != NULL ? own.work : json_array();
    return own.work;
}

void running_set_session(int64_t session)
{
    own.session = session;
}

/* What is left of a longer text stays after the new one, which saves a system call. */
void running_publish(void)
{
    char *const text = value_dump(
        json_pack("{s:I,s:O}", "session", (json_int_t)own.session, "work", running_own()));
    if (own.file >= 0 && pwrite(own.file, text, strlen(text), 0) < 0) {
        running_leave();
    }
    free(text);
}

void running_leave(void)
{
    if (own.file >= 0) {
        unlinkat(own.folder, own.name.text, 0);
    }
    io_close(&own.file);
}

void running_join(void)
{
    struct stat status;
    if (own.file >= 0 && fstat(own.file, &status) == 0 && status.st_nlink > 0) {
        return;
    }
    io_close(&own.file);
    io_close(&own.folder);
    mkdirat(store_folder(), "running", S_IRWXU);
    own.folder = openat(store_folder(), "running", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    own.name = secret_make("");
    own.file = openat(own.folder, own.name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      S_IRUSR | S_IWUSR);
    if (own.file >= 0) {
        flock(own.file, LOCK_EX);
        running_publish();
    }
    /* Writes need no watch, since a recorder is never quiet while another's file is here. */
    pending_watch_for_wakeup(own.folder);
}

static void survey_file(struct running *running, const char *name)
{
    struct buffer text = {0};
    int file = openat(own.folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool is_dead = file >= 0 && flock(file, LOCK_SH | LOCK_NB) == 0;
    io_read_all(file, FILE_BYTES_MAX, &text);
    json_t *const other = json_loads(buffer_text(&text), JSON_DISABLE_EOF_CHECK, NULL);
    json_t *const work = json_object_get(other, "work");
    for (size_t index = 0; is_dead && index < json_array_size(work); index++) {
        json_object_set_new(json_array_get(work, index), "lost", json_true());
    }
    json_array_extend(running->work, work);
    if (is_dead) {
        strings_add(&running->dead, name);
    } else if (other != NULL && project_number(other, "session") < running->oldest_session) {
        running->oldest_session = project_number(other, "session");
    }
    running->has_others = true;
    json_decref(other);
    io_close(&file);
    buffer_free(&text);
}

struct running running_survey(void)
{
    struct running running = {.work = json_copy(running_own()), .oldest_session = own.session};
    DIR *const listing = io_open_listing(own.folder, ".", 0);
    const struct dirent *entry = NULL;
    while (listing != NULL && (entry = io_next_entry(listing)) != NULL) {
        if (strcmp(entry->d_name, own.name.text) != 0) {
            survey_file(&running, entry->d_name);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    return running;
}

void running_free(struct running *running, bool recorded)
{
    for (size_t index = 0; recorded && index < running->dead.count; index++) {
        unlinkat(own.folder, running->dead.items[index], 0);
    }
    const size_t count = json_array_size(running_own());
    for (size_t index = count; recorded && index > 0; index--) {
        if (json_is_true(json_object_get(json_array_get(own.work, index - 1), "lost"))) {
            json_array_remove(own.work, index - 1);
        }
    }
    if (json_array_size(own.work) < count) {
        running_publish();
    }
    strings_free(&running->dead);
    json_decref(running->work);
}
