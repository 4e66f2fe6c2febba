/* The files in which git names a path: a worktree's or a submodule's `.git`, and a git folder's
 * `gitdir` and `commondir`. */
#ifndef RUNTIME_GIT_POINTER_H
#define RUNTIME_GIT_POINTER_H

/* git refuses a larger `.git` file. */
enum { GIT_POINTER_BYTES_MAX = 1024 * 1024 };

/* The absolute path that `text`, the contents of FOLDER/NAME, gives to git, as it is spelled; or
 * NULL. The caller frees it. */
char *git_pointer_parse(const char *folder, const char *name, const char *text);

/* The same with its links resolved, or NULL if nothing is there. Blocks. */
char *git_pointer_resolve(const char *folder, const char *name, const char *text);

#endif
