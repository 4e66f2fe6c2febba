#include "runtime/sandbox/breach.h"

#include "runtime/sandbox/resolve.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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

static bool is_file(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISDIR(status.st_mode);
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
        if (is_file(forbidden->items[index])) {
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

/* A command may have closed the folder, to keep the file from being seen or removed. */
static bool remove_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 ? S_ISDIR(status.st_mode) : errno != EACCES) {
        return false;
    }
    char *const copy = memory_copy_text(path);
    const char *const folder = dirname(copy);
    if (stat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
        chmod(folder, status.st_mode | S_IRWXU);
    }
    free(copy);
    return unlink(path) == 0;
}

bool breach_remove_forbidden(const struct layout *layout, struct ending *ending)
{
    bool removed = false;
    for (size_t index = 0; index < layout->forbidden.count; index++) {
        if (remove_file(layout->forbidden.items[index])) {
            explain_forbidden(layout->forbidden.items[index], ending);
            removed = true;
        }
    }
    return removed;
}
