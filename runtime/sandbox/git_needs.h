/* What a sandbox opens, covers and protects so that git works inside, and the user's own git loads
 * nothing that a command wrote. */
#ifndef RUNTIME_SANDBOX_GIT_NEEDS_H
#define RUNTIME_SANDBOX_GIT_NEEDS_H

#include "runtime/sandbox/denials.h"
#include "runtime/sandbox/mount_tree.h"

/* Each list may name paths that are missing. A zeroed one is empty. */
struct git_needs {
    struct strings writable; /* Not to be opened through a link. */
    struct strings hidden;
    struct strings frozen;
    struct strings held;      /* Read-only for as long as the host leaves the file in place. */
    struct strings removable; /* As in layout.h. */
    struct strings unguarded; /* Running commands may have made these, and so keep them. */
    struct strings worktrees; /* The `.git` file of each linked worktree. */
    /* Pairs of a real path and what is to be there in its place: a folder that commands may write
     * where they could write the original, or a read-only file. */
    struct strings private_folders;
    struct strings clean_files;
};

void git_needs_free(struct git_needs *needs);

/* Adds the private folders and the clean files to a layout that has its places, but nothing frozen
 * yet. A rule that denies the settings also holds for their copy. */
void git_needs_cover(const struct git_needs *needs, const struct denials *hidden,
                     const struct denials *denied, struct layout *layout);

/* Adds the rest, once all that is to be hidden is. */
void git_needs_finish(const struct git_needs *needs, const char *root, struct layout *layout);

/* Gives a tree in which commands are running what the user's later changes call for: a worktree
 * that was added, a file that the settings now name, a new credential. It also holds
 * each link again that a program had replaced. */
void git_needs_catch_up(const struct git_needs *needs, struct mount_tree *tree);

#endif
