#include "host/layers/host_tools/gh/authorship.h"

#include "host/base/config/folders.h"
#include "host/layers/host_tools/gh/git_config.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/homes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISK_MS = 10 * 1000 };

/* A finished record starts with one of these, where 1 is the format's version. The first is
 * followed by the copy. A record that starts with neither is unfinished. */
static const char copied[] = "1 copied\n";
static const char unsafe[] = "1 unsafe\n";
enum { HEADER_BYTES = sizeof copied - 1 };

/* Makes a reader wait for a thread that is finishing the same record. */
static pthread_mutex_t finishing = PTHREAD_MUTEX_INITIALIZER;

/* One command's hold on its root's record. */
struct hold {
    struct offload offload;
    struct attachment attachment;
    struct work *work;
    char *root;
    int record; /* Locked; or -1 if the command needs no hold. */
    int error;
};

/* A root whose record is being finished. */
struct ending_hold {
    struct offload offload;
    LIST_ENTRY(ending_hold) link;
    char *root;
};

static LIST_HEAD(, ending_hold) ending_holds;

static int open_record(const char *root, int flags)
{
    char *const folder = text_format("%s/repositories", folders()->state);
    char *const path = homes_locate(folder, root);
    const int record = (flags & O_CREAT) == 0 || io_make_folders(folder, 0700)
                           ? open(path, flags | O_RDWR | O_CLOEXEC, 0600)
                           : -1;
    free(path);
    free(folder);
    return record;
}

/* A child that is being started shares the lock until it calls exec, so closing is not enough. */
static void close_record(int *record)
{
    if (*record >= 0) {
        flock(*record, LOCK_UN);
    }
    io_close(record);
}

static bool is_finished(int record)
{
    char header[HEADER_BYTES + 1] = "";
    return pread(record, header, HEADER_BYTES, 0) == HEADER_BYTES &&
           (strcmp(header, copied) == 0 || strcmp(header, unsafe) == 0);
}

enum settings_state {
    SETTINGS_MISSING,
    SETTINGS_PLAIN,    /* .git/config is a regular file, with no other name. */
    SETTINGS_INDIRECT, /* A link or a .git file leads to them, or they cannot be examined. */
};

static enum settings_state examine(const char *root)
{
    char *const folder = text_format("%s/.git", root);
    char *const file = text_format("%s/config", folder);
    struct stat status;
    enum settings_state state = SETTINGS_INDIRECT;
    if (lstat(folder, &status) != 0 || (S_ISDIR(status.st_mode) && lstat(file, &status) != 0)) {
        state = errno == ENOENT ? SETTINGS_MISSING : SETTINGS_INDIRECT;
    } else if (S_ISREG(status.st_mode) && status.st_nlink == 1 && lstat(folder, &status) == 0 &&
               S_ISDIR(status.st_mode)) {
        state = SETTINGS_PLAIN;
    }
    free(file);
    free(folder);
    return state;
}

/* The header is written last, so that a crash or a full disk leaves the record unfinished. */
static bool write_record(int record, const char *root)
{
    char *const path = text_format("%s/.git/config", root);
    struct buffer copy = {0};
    const enum settings_state state = examine(root);
    const bool known =
        state == SETTINGS_MISSING || (state == SETTINGS_PLAIN && git_config_read(path, &copy));
    const bool written =
        ftruncate(record, 0) == 0 &&
        pwrite(record, buffer_text(&copy), copy.length, HEADER_BYTES) == (ssize_t)copy.length &&
        pwrite(record, known ? copied : unsafe, HEADER_BYTES, 0) == HEADER_BYTES;
    buffer_free(&copy);
    free(path);
    return written;
}

/* Does nothing while a command, of this server or another, still holds the record. */
static void finish_record(const char *root)
{
    pthread_mutex_lock(&finishing);
    int record = open_record(root, 0);
    if (record >= 0 && flock(record, LOCK_EX | LOCK_NB) == 0 && !is_finished(record)) {
        write_record(record, root);
    }
    close_record(&record);
    pthread_mutex_unlock(&finishing);
}

bool authorship_of_settings(const char *top, struct strings *by_commands)
{
    finish_record(top);
    int record = open_record(top, 0);
    if (record < 0) {
        return errno == ENOENT;
    }
    struct buffer text = {0};
    const bool known = io_read_all(record, HEADER_BYTES + GIT_CONFIG_BYTES_MAX, &text) &&
                       text_starts_with(buffer_text(&text), copied);
    if (known) {
        git_config_parse(text.data + HEADER_BYTES, by_commands);
    }
    buffer_free(&text);
    io_close(&record);
    return known && by_commands->count < 2 * (size_t)GIT_CONFIG_SETTINGS_MAX;
}

static void run_ending(struct offload *offload)
{
    finish_record(CONTAINER_OF(offload, struct ending_hold, offload)->root);
}

/* A record that stays unfinished is finished by the next reader. */
static void on_ending_done(struct offload *offload, bool timed_out)
{
    (void)offload;
    (void)timed_out;
}

static void release_ending(struct offload *offload)
{
    struct ending_hold *const ending = CONTAINER_OF(offload, struct ending_hold, offload);
    LIST_REMOVE(ending, link);
    free(ending->root);
    free(ending);
}

static void on_gone(struct attachment *attachment)
{
    struct hold *const hold = CONTAINER_OF(attachment, struct hold, attachment);
    close_record(&hold->record);
    struct ending_hold *const ending = memory_allocate(sizeof *ending);
    *ending = (struct ending_hold){
        .offload = {.run = run_ending, .done = on_ending_done, .release = release_ending},
        .root = memory_copy_text(hold->root),
    };
    LIST_INSERT_HEAD(&ending_holds, ending, link);
    offload_perform(&ending->offload, DISK_MS);
}

static void release_attachment(struct attachment *attachment)
{
    struct hold *const hold = CONTAINER_OF(attachment, struct hold, attachment);
    free(hold->root);
    free(hold);
}

/* A command also joins an unfinished record, since one that holds it may yet remove .git. */
static void take_hold(struct offload *offload)
{
    struct hold *const hold = CONTAINER_OF(offload, struct hold, offload);
    const bool missing = examine(hold->root) == SETTINGS_MISSING;
    hold->record = open_record(hold->root, missing ? O_CREAT : 0);
    if (hold->record < 0) {
        hold->error = missing || errno != ENOENT ? errno : 0;
    } else if (flock(hold->record, LOCK_SH) != 0) {
        hold->error = errno;
    } else if (missing || examine(hold->root) == SETTINGS_MISSING) {
        hold->error = ftruncate(hold->record, 0) == 0 ? 0 : errno;
    } else if (is_finished(hold->record)) {
        close_record(&hold->record);
    }
}

static void on_held(struct offload *offload, bool timed_out)
{
    struct hold *const hold = CONTAINER_OF(offload, struct hold, offload);
    if (timed_out || hold->error != 0) {
        work_refuse(hold->work, "sandbox_unavailable",
                    "%s/repositories: %s; check that folder and its disk, and try again",
                    folders()->state, strerror(timed_out ? ETIMEDOUT : hold->error));
        return;
    }
    if (hold->record >= 0) {
        /* The work may outlive the offload or not, so it gets a hold of its own. */
        struct hold *const kept = memory_allocate(sizeof *kept);
        *kept = (struct hold){
            .attachment = {.on_gone = on_gone, .release = release_attachment},
            .root = memory_copy_text(hold->root),
            .record = hold->record,
        };
        hold->record = -1;
        work_attach(hold->work, &kept->attachment);
    }
    work_continue(hold->work);
}

static void release_offload(struct offload *offload)
{
    struct hold *const hold = CONTAINER_OF(offload, struct hold, offload);
    close_record(&hold->record);
    release_attachment(&hold->attachment);
}

static void admit(struct work *work)
{
    if (!sandbox_covers(work) || work_only_reads(work)) {
        work_continue(work);
        return;
    }
    struct hold *const hold = memory_allocate(sizeof *hold);
    *hold = (struct hold){
        .offload = {.run = take_hold, .done = on_held, .release = release_offload},
        .work = work,
        .root = memory_copy_text(work->workspace->root.path),
        .record = -1,
    };
    offload_perform(&hold->offload, DISK_MS);
}

/* Otherwise a repository that the user makes after the exit would count as a command's. */
static void finish_all(void)
{
    for (const struct ending_hold *each = LIST_FIRST(&ending_holds); each != NULL;
         each = LIST_NEXT(each, link)) {
        finish_record(each->root);
    }
}

const struct layer authorship_layer = {.admit = admit, .close = finish_all};
