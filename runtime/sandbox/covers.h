/* Mounts something in the place of each hidden file, in a tree that is already built. A mount there
 * spreads at once to every command that runs in a copy of the tree.
 *
 * A cover is a dangling symbolic link, or a read-only copy without the secret. Programs that look
 * for an optional file take the link for no file, whereas most fail on one that they may not read.
 *
 * The folders above a covered file must not be moved, or a later search could miss it. The kernel
 * refuses to move a folder that is a mount point anywhere in the caller's namespace. So these are
 * made mount points in a second view of the root, which commands cannot reach, and files can still
 * be renamed and linked between them. */
#ifndef RUNTIME_SANDBOX_COVERS_H
#define RUNTIME_SANDBOX_COVERS_H

#include "runtime/sandbox/mount_tree.h"

enum covers_audience {
    COVERS_FOR_GIT,      /* Only the launcher's git will see them, so undecided files are left. */
    COVERS_FOR_FILES,    /* For the file tools. */
    COVERS_FOR_COMMANDS, /* git's info/exclude also lists the covered files. */
};

/* Makes the tree's covers those of secrets.h and of its own layout. It goes by the path cache. */
void covers_update(struct mount_tree *tree, const char *root, enum covers_audience audience);

/* Puts back each cover that the host has taken off by replacing its file, with the tree's commands
 * stopped meanwhile. It does not use the path cache. Both this and covers_update record a failure
 * if a file stays bare. */
void covers_mend(struct mount_tree *tree);

/* Whether the latest of those found each file where secrets.h had it. */
bool covers_are_whole(const struct mount_tree *tree);

/* Whether the tree has other covers than the latest verdicts and this version of its repositories
 * ask for. */
bool covers_are_outdated(const struct mount_tree *tree);

/* Has every tree's covers count as outdated, as when a repository has changed. */
void covers_doubt_all(void);

/* Whether the host has moved a covered file or folder. Its mounts went along, where a new tree
 * would have none. */
bool covers_are_worn(const struct mount_tree *tree);

/* The paths that are covered in the tree. The caller frees the list. */
struct strings covers_list_hidden(const struct mount_tree *tree);

/* For a tree that is going. `covers` may be NULL. */
void covers_free(struct covers *covers);

#endif
