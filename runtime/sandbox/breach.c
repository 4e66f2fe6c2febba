#include "runtime/sandbox/breach.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void breach_watch(const struct mount_tree *tree)
{
    const struct layout *const layout = &tree->layout;
    for (size_t index = 0; index < layout->count; index++) {
        if (layout->mounts[index].guarded) {
            resolve_entry(layout->mounts[index].path);
        }
    }
    for (size_t index = 0; index < layout->forbidden.count; index++) {
        resolve_entry(layout->forbidden.items[index]);
    }
}

/* A command can put a link on the way, which must lead only to where it leads for that command. */
static int open_folder_of(int top, const char *path)
{
    const struct open_how how = {
        .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS | (top != AT_FDCWD ? RESOLVE_IN_ROOT : 0),
    };
    char *const copy = memory_copy_text(path);
    const int folder = (int)syscall(SYS_openat2, top, dirname(copy), &how, sizeof how);
    free(copy);
    return folder;
}

/* A command may have closed a folder, to keep the file from being seen. */
static bool may_be_file(int top, const char *path)
{
    int folder = open_folder_of(top, path);
    struct stat status;
    const bool found =
        folder >= 0 && fstatat(folder, path_last_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0;
    const bool may_be = found ? !S_ISDIR(status.st_mode) : errno == EACCES;
    io_close(&folder);
    return may_be;
}

static void explain_forbidden(const char *path, struct ending *ending)
{
    snprintf(ending->detail, sizeof ending->detail,
             "The sandbox removes %s, which would make the user's git load other settings, and "
             "ends the commands that run while it may be there.",
             path);
}

bool breach_find(const struct mount_tree *tree, struct ending *ending)
{
    const struct strings *const forbidden = &tree->layout.forbidden;
    for (size_t index = 0; index < forbidden->count; index++) {
        if (may_be_file(tree->top, forbidden->items[index])) {
            explain_forbidden(forbidden->items[index], ending);
            return true;
        }
    }
    const char *const lost = mount_tree_find_lost(tree, true);
    if (lost != NULL) {
        snprintf(ending->detail, sizeof ending->detail,
                 "The sandbox ended this command, because the protected path %s was replaced or "
                 "removed while it ran. Start it again.",
                 lost);
    }
    return lost != NULL;
}

static bool remove_file(int top, const char *path)
{
    int folder = may_be_file(top, path) ? open_folder_of(top, path) : -1;
    struct stat status;
    if (folder >= 0 && fstat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
        char *const name = text_format("/proc/self/fd/%d", folder);
        chmod(name, status.st_mode | S_IRWXU);
        free(name);
    }
    const bool removed = folder >= 0 && unlinkat(folder, path_last_name(path), 0) == 0;
    io_close(&folder);
    return removed;
}

bool breach_remove_forbidden(int top, const struct layout *layout, struct ending *ending)
{
    bool removed = false;
    for (size_t index = 0; index < layout->forbidden.count; index++) {
        if (remove_file(top, layout->forbidden.items[index])) {
            explain_forbidden(layout->forbidden.items[index], ending);
            removed = true;
        }
    }
    return removed;
}
