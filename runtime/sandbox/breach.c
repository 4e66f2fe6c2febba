#include "runtime/sandbox/breach.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/resolve.h"

#include <stdio.h>

void breach_watch(const struct mount_tree *tree)
{
    const struct layout *const layout = &tree->layout;
    for (size_t index = 0; index < layout->count; index++) {
        if (layout->mounts[index].guarded) {
            resolve_entry(layout->mounts[index].path);
        }
    }
}

/* Such a mount stays off. git_round.h deals with whatever later takes its path. */
static bool let_go(struct layout *layout, const char *path)
{
    if (!path_beneath_any(&layout->removable, path) || !io_is_missing(path)) {
        return false;
    }
    for (size_t index = 0; index < layout->count; index++) {
        layout->mounts[index].guarded &= path_beneath(path, layout->mounts[index].path) == NULL;
    }
    return true;
}

bool breach_find(struct mount_tree *tree, struct ending *ending)
{
    const char *lost = NULL;
    while ((lost = mount_tree_find_lost(tree, true)) != NULL && let_go(&tree->layout, lost)) {
    }
    if (lost != NULL) {
        snprintf(ending->detail, sizeof ending->detail,
                 "The sandbox ended this command, because the protected path %s was replaced or "
                 "removed while it ran. Start it again.",
                 lost);
    }
    return lost != NULL;
}
