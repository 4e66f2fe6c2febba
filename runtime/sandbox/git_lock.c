#include "runtime/sandbox/git_lock.h"

#include "runtime/base/io.h"
#include "runtime/base/secret.h"
#include "runtime/base/text.h"
#include "runtime/git/writers.h"
#include "runtime/sandbox/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    int shared;
    int own; /* Locked for as long as the launcher lives. */
    struct secret name;
    enum git_hold hold;
} lock = {.shared = -1, .own = -1};

enum git_hold git_lock_hold(void)
{
    return lock.hold;
}

static bool is_open(int file)
{
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && status.st_nlink > 0;
}

bool git_lock_take(const char *store)
{
    const bool is_new = !is_open(lock.shared);
    if (is_new) {
        io_close(&lock.shared);
        io_close(&lock.own);
        lock.shared = io_make_folders(store, 0700) ? git_writers_open(store, GIT_WRITERS_LOCK) : -1;
    }
    if (lock.shared >= 0 && flock(lock.shared, LOCK_EX | LOCK_NB) == 0) {
        lock.hold = GIT_HOLD_ALONE;
    } else if (lock.shared >= 0 && errno == EWOULDBLOCK && flock(lock.shared, LOCK_SH) == 0) {
        lock.hold = GIT_HOLD_SHARED;
    }
    /* Only a launcher that is alone removes these files, so none goes before it is locked. */
    if (lock.hold != GIT_HOLD_NONE && lock.own < 0) {
        lock.name = secret_make(GIT_WRITER_PREFIX);
        lock.own = git_writers_open(store, lock.name.text);
        if (lock.own >= 0 && flock(lock.own, LOCK_EX | LOCK_NB) != 0) {
            io_close(&lock.own);
        }
    }
    if (lock.hold == GIT_HOLD_NONE || lock.own < 0) {
        sandbox_fail_to("take the lock in", store);
    }
    return is_new;
}

void git_lock_begin_writing(const struct root *root)
{
    if (lock.hold == GIT_HOLD_WRITING) {
        return;
    }
    if (ftruncate(lock.own, git_writers_mark(root)) == 0 && flock(lock.shared, LOCK_SH) == 0) {
        lock.hold = GIT_HOLD_WRITING;
    } else {
        sandbox_fail_to("take", "the lock on the root's git repositories");
    }
}

void git_lock_drop(bool is_settled)
{
    /* A mark that stays costs the next launcher only a stricter first look. */
    if (lock.hold == GIT_HOLD_WRITING && is_settled && ftruncate(lock.own, 0) != 0) {
        io_close(&lock.own);
    }
    if (lock.hold != GIT_HOLD_NONE) {
        flock(lock.shared, LOCK_UN);
    }
    lock.hold = GIT_HOLD_NONE;
}

bool git_lock_find_marks(const char *store, const struct root *root, bool clears)
{
    DIR *const listing = io_open_listing(AT_FDCWD, store, 0);
    const struct dirent *entry = NULL;
    bool found = false;
    if (listing == NULL) {
        return sandbox_fail_to("read", store);
    }
    while ((entry = io_next_entry(listing)) != NULL) {
        if (!text_starts_with(entry->d_name, GIT_WRITER_PREFIX)) {
            continue;
        }
        int file = openat(dirfd(listing), entry->d_name, O_RDWR | O_CLOEXEC);
        struct stat status = {0};
        if (file < 0 || fstat(file, &status) != 0) {
            sandbox_fail_if_unsure(store);
        }
        const bool is_marked = status.st_size == git_writers_mark(root);
        found |= is_marked && !(clears && ftruncate(file, 0) == 0);
        if (file >= 0 && (clears || !is_marked) && flock(file, LOCK_EX | LOCK_NB) == 0) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
        io_close(&file);
    }
    closedir(listing);
    return found;
}

void git_lock_close(const char *store)
{
    struct stat status;
    if (lock.own >= 0 && fstat(lock.own, &status) == 0 && status.st_size == 0) {
        char *const path = text_format("%s/%s", store, lock.name.text);
        unlink(path);
        free(path);
    }
}
