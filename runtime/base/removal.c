#include "runtime/base/removal.h"

#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/secret.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What lies deeper is moved to the top, for a later pass, so few descriptors are ever open. */
enum { DEPTH_MAX = 64, PASSES_MAX = 100000, WAIT_MS = 60 * 1000 };

struct pass {
    int top;
    bool moved_some;
};

static bool remove_entry(struct pass *pass, int parent, const char *name, unsigned depth);

static bool empty_folder(struct pass *pass, int parent, const char *name, unsigned depth)
{
    DIR *const folder = io_open_listing(parent, name, O_NOFOLLOW);
    if (folder == NULL) {
        return false;
    }
    pass->top = depth == 0 ? dirfd(folder) : pass->top;
    bool emptied = true;
    for (const struct dirent *entry = NULL; emptied && (entry = io_next_entry(folder)) != NULL;) {
        emptied = remove_entry(pass, dirfd(folder), entry->d_name, depth + 1) ||
                  errno == ENOENT; /* Another process may be removing the same folder. */
    }
    const int error = errno;
    closedir(folder);
    errno = error;
    return emptied && error == 0;
}

static bool remove_entry(struct pass *pass, int parent, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT;
    }
    if (unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0) {
        return true;
    }
    /* A mount point gives EBUSY, and so is never entered. */
    if (errno != ENOTEMPTY && errno != EEXIST) {
        return false;
    }
    if ((status.st_mode & S_IRWXU) != S_IRWXU) {
        (void)!fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
    if (depth == DEPTH_MAX) {
        pass->moved_some = true;
        return renameat(parent, name, pass->top, secret_make("deep-").text) == 0;
    }
    return empty_folder(pass, parent, name, depth) && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool removal_remove(int parent, const char *name)
{
    struct pass pass = {.moved_some = true};
    bool removed = false;
    for (int count = 0; !removed && pass.moved_some && count < PASSES_MAX; count++) {
        pass.moved_some = false;
        removed = remove_entry(&pass, parent, name, 0);
    }
    return removed;
}

struct removal {
    struct offload offload;
    char *path;
};

static void run(struct offload *offload)
{
    removal_remove(AT_FDCWD, CONTAINER_OF(offload, struct removal, offload)->path);
}

static void release(struct offload *offload)
{
    struct removal *const removal = CONTAINER_OF(offload, struct removal, offload);
    free(removal->path);
    free(removal);
}

void removal_start(char *path)
{
    struct removal *const removal = memory_zeroed(sizeof *removal);
    removal->offload = (struct offload){.run = run, .release = release};
    removal->path = path;
    offload_perform(&removal->offload, WAIT_MS);
}
