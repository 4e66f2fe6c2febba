/* A layout, built as a mount namespace of its own. Each task starts in a copy of one.
 *
 * Every mount is made by descriptor, and no link is followed on the way to its source or its
 * destination, so a running command cannot redirect one. */
#ifndef RUNTIME_SANDBOX_MOUNT_TREE_H
#define RUNTIME_SANDBOX_MOUNT_TREE_H

#include "runtime/sandbox/layout.h"

struct covers;

struct mount_tree {
    struct layout layout;
    struct buffer fingerprint;
    int namespace;
    int top; /* Its "/", through which the launcher can look inside. */
    unsigned users;
    int outside;           /* The launcher's own mount namespace. */
    int backing;           /* The file system at "/", writable and without the mounts on it. */
    struct covers *covers; /* See covers.h; NULL at first. */
    bool is_announced;     /* The server has been sent its descriptors. */
};

/* Describes a layout and the inode of each source, so that two equal descriptions give the same
 * sandbox. It also makes the path cache depend on each mount point in a private folder. */
struct buffer mount_tree_fingerprint(const struct layout *layout);

/* Takes the layout and the fingerprint. `outside` is the caller's own mount namespace, to which it
 * returns. Gives a tree with one user, or NULL after recording a failure. */
struct mount_tree *mount_tree_build(struct layout *layout, struct buffer *fingerprint, int outside);

/* Drops one user of a tree, which may be NULL. */
void mount_tree_release(struct mount_tree *tree);

/* The kernel takes a mount off, in every namespace, when another one removes or replaces the file
 * under it. Returns the path of such a mount, of any kind or only a guarded one
 * that covers.h does not put back; or NULL. */
const char *mount_tree_find_lost(const struct mount_tree *tree, bool only_guarded);

/* These two change a built tree, and with it the copy of every running task. The first mounts the
 * file, folder or link at the real path `source`, read-only, on `target`, which was opened under
 * `top`. The second takes the topmost mount off a path. Both return false and set errno. */
bool mount_tree_attach(const struct mount_tree *tree, const char *source, int target);
bool mount_tree_detach(const struct mount_tree *tree, const char *path);

/* Makes an empty file, and the folders above it, at a path that shows nothing of the host's, in a
 * built tree and every copy of it. Returns false and sets errno. */
bool mount_tree_make_file(const struct mount_tree *tree, const char *path);

/* In a new PID namespace: moves this process into a copy of the tree, with a /proc of its own and,
 * with `devices_too`, a /dev/shm and a /dev/pts. Returns false after recording a failure. */
bool mount_tree_enter(const struct mount_tree *tree, bool devices_too);

#endif
