/* Paths and the environment lists that name them. */
#ifndef RUNTIME_BASE_PATH_H
#define RUNTIME_BASE_PATH_H

#include "runtime/base/buffer.h"

#include <stdbool.h>

/* How many symbolic links one path may lead through, as in Linux. */
enum { PATH_LINKS_MAX = 40 };

/* If `path` is `folder` or lies under it, by their spelling alone, returns the rest of it ("." for
 * the folder itself); otherwise NULL. Both are absolute. */
const char *path_beneath(const char *folder, const char *path);

/* Whether `path` is or lies under any of `folders`, in the same way. */
bool path_beneath_any(const struct strings *folders, const char *path);

/* Whether `folder` has an entry `name`. If not, errno says why. Blocks. */
bool path_has_entry(const char *folder, const char *name);

/* What follows the last slash in `path`, or all of it if it has none. */
const char *path_last_name(const char *path);

/* The folder that holds the absolute `path`, by its spelling alone. The caller frees it. */
char *path_parent(const char *path);

/* FOLDER/REST without any "." or "..", by the spelling alone. The caller frees it. */
char *path_join_plainly(const char *folder, const char *rest);

/* Whether one name fits one name of a deny rule, where `*` and `?` are wildcards. Beside those, a
 * bracket or a backslash fits both as itself and as a shell reads it, so that neither is missed.
 * An accented letter fits whether it is stored composed or decomposed. */
bool path_name_fits(const char *pattern, const char *name);

/* Whether a deny rule's pattern fits `path` or a folder above it, by their spelling alone. A name
 * that is `**` fits any number of folders. Both are absolute. */
bool path_pattern_covers(const char *pattern, const char *path);

/* Whether a name other than `pattern` itself can fit it, so that its folder must be listed. */
bool path_name_fits_others(const char *pattern);

/* The real path of as much of the absolute `path` as can be resolved, and then the rest as it is
 * spelled. The caller frees it. Blocks. */
char *path_resolve_partly(const char *path);

/* Finds the executable file `name` in the colon-separated `folders`. Returns its path, which the
 * caller frees, or NULL with errno EACCES (one was there, but may not be run), ENOENT, or the cause
 * of a failure to look. Blocks. */
char *path_search(const char *folders, const char *name);

/* The real path `folder`, or the nearest above it short of "/", that has an entry `name`; or NULL,
 * with errno 0 if there is none. The caller frees it. Blocks. */
char *path_nearest_with(const char *folder, const char *name);

/* The value of `name` in a NULL-terminated list of NAME=value, or NULL. */
const char *environment_value(char *const *environment, const char *name);

#endif
