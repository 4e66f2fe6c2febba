/* Where a root's commands can write or read git folders, and what leads from one place to another.
 * Everything here reads the host's files through the path cache. */
#ifndef RUNTIME_SANDBOX_GIT_PLACES_H
#define RUNTIME_SANDBOX_GIT_PLACES_H

#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/sandbox_spec.h"

/* Every path is real. A zeroed one is empty. */
struct git_places {
    const char *root;
    char *homes;             /* As in homes.h. */
    char *home;              /* What "~" stands for. */
    char *own;               /* The root's own git folder, or NULL. */
    char *common;            /* The repository outside the root of which that is a worktree. */
    struct strings beside;   /* What that repository holds besides git's files and the root. */
    struct strings writable; /* The root, that repository and what rules open for writing. */
    struct strings readable; /* What rules open for reading. */
    struct strings settings; /* As MOUNT_RULE_GIT spells them. */
};

/* Finds them anew. With `keeps_writable`, what was writable stays listed, since a running command
 * keeps the rules that it started with. */
void git_places_find(struct git_places *places, const char *root,
                     const struct sandbox_spec *sandbox_spec, bool keeps_writable);

/* Whether commands cannot write the real `path`. */
bool git_is_elsewhere(const struct git_places *places, const char *path);

/* Whether git takes a setting's path to start at the work tree. */
bool git_path_is_relative(const char *value);

/* The entry of that type at FOLDER/NAME, following links; or NULL. */
struct path_node *git_find_entry(const char *folder, const char *name, mode_t type);

/* The entry FOLDER/NAME itself, or NULL. A write to it counts as a change from now on. */
struct path_node *git_watch_entry(const char *folder, const char *name);

/* The absolute path that the file FOLDER/NAME gives, read as git reads it; or NULL.
 * The first gives it as it is spelled, and the second gives the real path if there is one. The
 * caller frees it. */
char *git_read_pointer(const char *folder, const char *name);
char *git_follow_pointer(const char *folder, const char *name);

/* The `.git` file of the worktree whose git folder this is, if each names the other; or NULL. The
 * caller frees it. */
char *git_find_worktree_file(const char *git_folder);

#endif
