#include "runtime/files/replace.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/files/inode.h"
#include "runtime/files/swap.h"
#include "runtime/system/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* How long a file must stay unwritten, if there is no lease to tell whether it is in use. */
enum { QUIET_MS = 100 };

/* No write takes as long as STALE_SECONDS. The other bound keeps a write in a huge folder quick. */
enum { STALE_SECONDS = 300, SWEPT_NAMES_MAX = 4096 };

static const char draft_name[] = ".sonbal-draft";

/* The last draft, if it has no name any more. */
static int spent_draft = -1;

static int open_old(const struct replacement *replacement, int access)
{
    return file_open_leased(replacement->resolved.folder,
                            resolved_path_rest(&replacement->resolved), access | O_NOFOLLOW);
}

bool replace_begin(struct replacement *replacement, const struct file_call *call, int root,
                   bool may_create, struct file_answer *answer)
{
    const struct file_request *const request = call->request;
    struct resolved_path *const resolved = &replacement->resolved;
    *replacement = (struct replacement){.file = -1};
    if (!resolved_path_find(resolved, call, root, answer)) {
        return false;
    }
    may_create = may_create && !request->check_revision;
    if (!resolved_path_reach(resolved, may_create)) {
        file_fail(answer);
        return false;
    }
    const char *const name = resolved_path_rest(resolved);
    replacement->exists =
        fstatat(resolved->folder, name, &replacement->old, AT_SYMLINK_NOFOLLOW) == 0;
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
    } else if (faccessat(resolved->folder, name, W_OK, AT_EACCESS) != 0 ||
               ((replacement->file = open_old(replacement, O_RDONLY)) < 0 &&
                (errno != EACCES || request->operation == FILE_EDIT))) {
        file_fail(answer);
    }
    return answer->status == FILE_OK;
}

/* Only a read-only descriptor can ask whether the others are all readers. If they are not, the file
 * is then opened with `access` again. */
static void tell_users_apart(struct replacement *replacement, int access)
{
    io_close(&replacement->file);
    replacement->file = open_old(replacement, O_RDONLY);
    replacement->users = inode_lease(replacement->file) ? USERS_READERS
                         : errno == EAGAIN              ? USERS_WRITERS
                                                        : USERS_UNKNOWN;
    if (access != O_RDONLY && replacement->users != USERS_READERS) {
        io_close(&replacement->file);
        replacement->file = open_old(replacement, access);
    }
}

/* Opens the old file again for writing, and keeps other programs out of it as far as possible. It
 * comes after the draft is made, so that they wait for as short a time as can be. */
static bool hold(struct replacement *replacement, struct file_answer *answer)
{
    const int access = replacement->file >= 0 ? O_RDWR : O_WRONLY;
    io_close(&replacement->file);
    replacement->held = true;
    replacement->file = open_old(replacement, access);
    if (replacement->file < 0) {
        if (errno == ETXTBSY) {
            tell_users_apart(replacement, O_RDONLY);
        }
    } else if (swap_await_lease(replacement->file, &replacement->contended)) {
        replacement->users = USERS_NONE;
    } else if (errno == EAGAIN) {
        tell_users_apart(replacement, access);
    } else {
        replacement->users = USERS_UNKNOWN;
        poll(NULL, 0, QUIET_MS);
    }
    if (replacement->file < 0) {
        file_fail(answer);
    }
    return answer->status == FILE_OK;
}

/* Removes the numbered drafts that a kill has left. The number is when the draft was begun. */
static void remove_stale_drafts(int folder)
{
    DIR *const names = io_open_listing(folder, ".", 0);
    if (names == NULL) {
        return;
    }
    const struct dirent *entry = NULL;
    for (size_t count = 0; count < SWEPT_NAMES_MAX && (entry = readdir(names)) != NULL; count++) {
        const char *const name = entry->d_name;
        const char *rest = text_starts_with(name, draft_name) ? name + strlen(draft_name) : "";
        uint64_t begun_ns = 0;
        if (*rest++ == '-' && text_read_number(&rest, &begun_ns) && *rest == '\0' &&
            (time_t)(begun_ns / 1000000000) < time(NULL) - STALE_SECONDS) {
            unlinkat(folder, name, 0);
        }
    }
    closedir(names);
}

/* Whoever gets the folder's lock uses the usual name, and so clears what a kill has left. A command
 * can hold that lock too, so nobody waits for it. */
static void choose_name(int folder, struct draft *draft)
{
    draft->folder = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (draft->folder >= 0 && flock(draft->folder, LOCK_EX | LOCK_NB) == 0) {
        snprintf(draft->name, sizeof draft->name, "%s", draft_name);
        unlinkat(folder, draft->name, 0);
    } else {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        snprintf(draft->name, sizeof draft->name, "%s-%jd%09ld", draft_name, (intmax_t)now.tv_sec,
                 now.tv_nsec);
    }
}

/* A sandbox cannot name other users, so it can copy neither their ownership nor an access list
 * that mentions them. Such a draft gives its group nothing, since those bits meant someone else. */
static bool copy_metadata(const struct replacement *replacement, int file, struct draft *draft)
{
    const struct stat *const old = &replacement->old;
    const bool same_owner = fchown(file, old->st_uid, old->st_gid) == 0;
    draft->has_metadata =
        replacement->file >= 0 && inode_copy_attributes(replacement->file, file) && same_owner;
    return fchmod(file, old->st_mode & (draft->has_metadata ? 07777 : 0707)) == 0;
}

/* Returns false and sets errno. */
static bool make_draft(const struct replacement *replacement, struct draft *draft)
{
    const int folder = replacement->resolved.folder;
    const mode_t mode = replacement->exists ? 0600 : 0666;
    int file = system_open_unnamed(folder, mode);
    const bool unnamed = file >= 0;
    if (!unnamed) {
        file = openat(folder, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    const bool made =
        file >= 0 && file_fill(file, draft->content, fsync) &&
        (!unnamed || system_name_file(file, folder, draft->name)) &&
        (!replacement->exists ||
         ((draft->file = file_open_leased(folder, draft->name, O_RDONLY | O_NOFOLLOW)) >= 0 &&
          copy_metadata(replacement, file, draft))) &&
        fstat(file, &draft->status) == 0;
    io_close(&file);
    return made;
}

/* Checks the file that is now held against the one that the call found. */
static bool check_old(struct replacement *replacement, bool if_unchanged,
                      struct file_answer *answer)
{
    struct stat now;
    if (fstat(replacement->file, &now) != 0) {
        file_fail(answer);
    } else if (now.st_ino != replacement->old.st_ino ||
               (if_unchanged && file_revision(&now) != file_revision(&replacement->old))) {
        answer->status = FILE_CHANGED;
    } else {
        replacement->old = now;
    }
    return answer->status == FILE_OK;
}

void replace_commit(struct replacement *replacement, struct bytes content, bool if_unchanged,
                    struct file_answer *answer)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    const int folder = replacement->resolved.folder;
    const char *const name = resolved_path_rest(&replacement->resolved);
    struct draft draft = {.file = -1, .content = content};
    remove_stale_drafts(folder);
    choose_name(folder, &draft);
    if (!make_draft(replacement, &draft) ||
        (!replacement->exists && renameat(folder, draft.name, folder, name) != 0)) {
        file_fail(answer);
    } else if (replacement->exists && (replacement->held || hold(replacement, answer)) &&
               check_old(replacement, if_unchanged, answer)) {
        replacement->swapped = true;
        swap_in(replacement, &draft, answer);
    }
    if (answer->status != FILE_CONFLICT) {
        unlinkat(folder, draft.name, 0);
    }
    /* If another program has appended since, no revision that the caller could hold is current. */
    struct stat status;
    if (answer->status == FILE_OK && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        status.st_size = (off_t)content.length;
        answer->revision = file_revision(&status);
    }
    answer->file_size = content.length;
    if (spent_draft < 0 && fstat(draft.file, &status) == 0 && status.st_nlink == 0) {
        spent_draft = draft.file;
    } else {
        io_close(&draft.file);
    }
    io_close(&draft.folder);
}

void replace_free_draft(void)
{
    io_close(&spent_draft);
}

void replace_end(struct replacement *replacement)
{
    io_close(&replacement->file);
    resolved_path_free(&replacement->resolved);
}
