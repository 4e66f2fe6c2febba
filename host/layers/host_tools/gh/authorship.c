#include "host/layers/host_tools/gh/authorship.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/folder.h"
#include "runtime/system/stamps.h"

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

/* A command that waits to learn whether it must hold its root's record. */
struct admission {
    struct offload offload;
    struct work *work;
    char *root;
    struct stamps stamps;
    int record; /* Locked; or -1 if the command needs no hold. */
    int error;
};

/* One command's hold on its root's record. */
struct hold {
    struct attachment attachment;
    char *root;
    int record;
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
    char *const path = folders_state_entry("repositories", root);
    char *const folder = path_parent(path);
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
    SETTINGS_PLAIN, /* .git/config is a regular file with no other name, or Sonbal's link to one. */
    SETTINGS_INDIRECT, /* Another link or a .git file leads to them, or they cannot be examined. */
};

static enum settings_state examine(const char *root)
{
    char *const path = text_format("%s/.git", root);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const bool is_linked = folder >= 0 && git_folder_is_linked(folder, "config");
    int settings = is_linked ? git_folder_open_settings(folder) : -1;
    struct stat status;
    enum settings_state state = SETTINGS_INDIRECT;
    if (folder < 0 ||
        fstatat(is_linked ? settings : folder, "config", &status, AT_SYMLINK_NOFOLLOW) != 0) {
        state = errno == ENOENT ? SETTINGS_MISSING : SETTINGS_INDIRECT;
    } else if (S_ISREG(status.st_mode) && status.st_nlink == 1) {
        state = SETTINGS_PLAIN;
    }
    io_close(&settings);
    io_close(&folder);
    free(path);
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

static void release_ending(struct offload *offload)
{
    struct ending_hold *const ending = CONTAINER_OF(offload, struct ending_hold, offload);
    LIST_REMOVE(ending, link);
    free(ending->root);
    free(ending);
}

/* A record that stays unfinished is finished by the next reader. */
static void on_gone(struct attachment *attachment)
{
    struct hold *const hold = CONTAINER_OF(attachment, struct hold, attachment);
    close_record(&hold->record);
    struct ending_hold *const ending = memory_allocate(sizeof *ending);
    *ending = (struct ending_hold){
        .offload = {.run = run_ending, .release = release_ending},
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

static void stamp_inputs(struct admission *admission)
{
    char *const file = text_format("%s/.git/config", admission->root);
    char *const folder = path_parent(file);
    char *const record = folders_state_entry("repositories", admission->root);
    struct stat status;
    stamps_free(&admission->stamps);
    stamps_add(&admission->stamps, record, STAMP_CONTENTS);
    stamps_add(&admission->stamps, folder, STAMP_IDENTITY);
    /* In a linked worktree, .git is a file. */
    if (lstat(folder, &status) != 0 || S_ISDIR(status.st_mode)) {
        stamps_add(&admission->stamps, file, STAMP_IDENTITY);
    }
    free(record);
    free(folder);
    free(file);
}

/* It waits for a thread of this server that is finishing the record, but not for another process.
 */
static bool lock_shared(int record)
{
    if (flock(record, LOCK_SH | LOCK_NB) == 0) {
        return true;
    }
    pthread_mutex_lock(&finishing);
    pthread_mutex_unlock(&finishing);
    return flock(record, LOCK_SH | LOCK_NB) == 0;
}

/* A command also joins an unfinished record, since one that holds it may yet remove .git. */
static void take_hold(struct offload *offload)
{
    struct admission *const admission = CONTAINER_OF(offload, struct admission, offload);
    stamp_inputs(admission);
    const bool missing = examine(admission->root) == SETTINGS_MISSING;
    admission->error = 0;
    admission->record = open_record(admission->root, missing ? O_CREAT : 0);
    if (admission->record < 0) {
        admission->error = missing || errno != ENOENT ? errno : 0;
    } else if (!lock_shared(admission->record)) {
        offload->retry = errno == EWOULDBLOCK;
        admission->error = offload->retry ? ETIMEDOUT : errno;
        io_close(&admission->record);
    } else if (missing || examine(admission->root) == SETTINGS_MISSING) {
        admission->error = ftruncate(admission->record, 0) == 0 ? 0 : errno;
    } else if (is_finished(admission->record)) {
        close_record(&admission->record);
    }
}

static void on_held(struct offload *offload, bool timed_out)
{
    struct admission *const admission = CONTAINER_OF(offload, struct admission, offload);
    if (timed_out || admission->error != 0) {
        work_refuse(admission->work, "sandbox_unavailable",
                    "%s/repositories: %s; check that folder and its disk, and try again",
                    folders()->state, strerror(timed_out ? ETIMEDOUT : admission->error));
        return;
    }
    if (admission->record < 0) {
        stamps_remember(admission->root, &admission->stamps);
    } else {
        struct hold *const hold = memory_allocate(sizeof *hold);
        *hold = (struct hold){
            .attachment = {.on_gone = on_gone, .release = release_attachment},
            .root = memory_copy_text(admission->root),
            .record = admission->record,
        };
        admission->record = -1;
        work_attach(admission->work, &hold->attachment);
    }
    work_continue(admission->work);
}

static void release_offload(struct offload *offload)
{
    struct admission *const admission = CONTAINER_OF(offload, struct admission, offload);
    close_record(&admission->record);
    stamps_free(&admission->stamps);
    free(admission->root);
    free(admission);
}

static void admit(struct work *work)
{
    if (!sandbox_covers(work) || work_only_reads(work) ||
        stamps_recall(work->workspace->root.path)) {
        work_continue(work);
        return;
    }
    struct admission *const admission = memory_allocate(sizeof *admission);
    *admission = (struct admission){
        .offload = {.run = take_hold, .done = on_held, .release = release_offload},
        .work = work,
        .root = memory_copy_text(work->workspace->root.path),
        .record = -1,
    };
    offload_perform(&admission->offload, DISK_MS);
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
