/* What the files under .git mean for undo. No repository is ever opened. */
#ifndef HELPERS_HISTORY_GIT_H
#define HELPERS_HISTORY_GIT_H

#include "helpers/history/state.h"

/* These judge a path by its spelling alone. */

/* Whether it is or lies in a .git. */
bool git_is_inner(const char *path);

/* That .git, for a path that git_is_inner. The caller frees it. */
char *git_folder_of(const char *path);

bool git_is_index(const char *path);

/* Whether it is a loose object, a part of a pack, or an object of Git LFS. */
bool git_is_object(const char *path);
bool git_is_pack(const char *path);

/* Whether git would take settings or a hook from it, if it had the file type in `mode`. */
bool git_is_setting(const char *path, uint32_t mode);

/* Whether a change in an existing repository is one that the sandbox makes before a command starts,
 * to protect git's settings (runtime/git). It is nobody's step, and must not be undone. */
bool git_change_is_sandboxes(const struct change *change);

/* Whether `path` is an index, and its two states stage the same files. They then differ only in
 * cached times and trees, which even `git status` rewrites. */
bool git_index_is_refreshed(const char *path, const struct state *first,
                            const struct state *second);

#endif
