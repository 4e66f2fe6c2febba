#include "runtime/files/replace.h"

#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* One name is enough under the folder's lock, and so a later write clears what a kill has left. */
static const char draft_name[] = ".sonbal-draft";

static bool take_turn(struct replacement *replacement)
{
    replacement->lock = openat(replacement->spot.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return replacement->lock >= 0 && flock(replacement->lock, LOCK_EX) == 0;
}

bool replace_begin(struct replacement *replacement, const struct file_call *call, int root,
                   bool may_create, struct file_answer *answer)
{
    const struct file_request *const request = call->request;
    struct spot *const spot = &replacement->spot;
    *replacement = (struct replacement){.lock = -1};
    if (!spot_find(spot, call, root, answer)) {
        return false;
    }
    may_create = may_create && !request->check_revision;
    if (!spot_reach(spot, may_create) || !take_turn(replacement)) {
        file_fail(answer);
        return false;
    }
    const char *const name = spot_rest(spot);
    replacement->exists = fstatat(spot->folder, name, &replacement->old, AT_SYMLINK_NOFOLLOW) == 0;
    if (!replacement->exists) {
        if (errno != ENOENT || !may_create) {
            file_fail(answer);
        }
        return answer->status == FILE_OK;
    }
    answer->mode = replacement->old.st_mode;
    answer->revision = file_revision(&replacement->old);
    if (!S_ISREG(answer->mode)) {
        answer->status = FILE_NOT_REGULAR;
    } else if (request->check_revision && request->expected_revision != answer->revision) {
        answer->status = FILE_REVISION_MISMATCH;
    } else if (faccessat(spot->folder, name, W_OK, AT_EACCESS) != 0) {
        /* A rename would not ask whether the file itself may be written. */
        file_fail(answer);
    }
    return answer->status == FILE_OK;
}

static bool fill(int draft, const struct replacement *replacement, const struct bytes *pieces,
                 size_t count)
{
    bool filled = true;
    for (size_t index = 0; filled && index < count; index++) {
        filled = io_write_all(draft, pieces[index].data, pieces[index].length);
    }
    if (filled && replacement->exists) {
        const struct stat *const old = &replacement->old;
        const bool same_owner = fchown(draft, old->st_uid, old->st_gid) == 0;
        filled = fchmod(draft, old->st_mode & (same_owner ? 07777 : 0777)) == 0;
    }
    /* Inodes are reused and the kernel's stamps are coarse, so a revision could otherwise recur. */
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(draft, times);
    /* Otherwise a power cut could leave the name on a file whose content never arrived. A network
     * file system also reports a full disk no earlier than this. */
    return filled && fsync(draft) == 0;
}

static bool is_unchanged(const struct replacement *replacement)
{
    struct stat now;
    return fstatat(replacement->lock, spot_rest(&replacement->spot), &now, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           file_revision(&now) == file_revision(&replacement->old);
}

void replace_commit(const struct replacement *replacement, const struct bytes *pieces, size_t count,
                    bool if_unchanged, struct file_answer *answer)
{
    /* From here on, a cancellation waits for the outcome, and a size limit is an error. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    const int folder = replacement->lock;
    const mode_t mode = replacement->exists ? 0600 : 0666;
    unlinkat(folder, draft_name, 0);
    int draft = system_open_unnamed(folder, mode);
    const bool unnamed = draft >= 0;
    if (!unnamed) {
        draft = openat(folder, draft_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    const bool ready = draft >= 0 && fill(draft, replacement, pieces, count) &&
                       (!unnamed || system_name_file(draft, folder, draft_name));
    struct stat status;
    if (ready && if_unchanged && !is_unchanged(replacement)) {
        answer->status = FILE_CHANGED;
    } else if (ready && renameat(folder, draft_name, folder, spot_rest(&replacement->spot)) == 0 &&
               fstat(draft, &status) == 0) {
        answer->revision = file_revision(&status);
        answer->file_size = (uint64_t)status.st_size;
    } else {
        file_fail(answer);
    }
    if (answer->status != FILE_OK) {
        unlinkat(folder, draft_name, 0);
    }
    io_close(&draft);
}

void replace_end(struct replacement *replacement)
{
    io_close(&replacement->lock);
    spot_free(&replacement->spot);
}
