/* The folder that has a private HOME for each root, and so tells where commands have written. */
#ifndef RUNTIME_SANDBOX_HOMES_H
#define RUNTIME_SANDBOX_HOMES_H

#include <stdbool.h>

/* The path of the real `root`'s HOME in `homes`, which the caller frees. */
char *homes_locate(const char *homes, const char *root);

/* Whether the real `path`, or a folder above it, has been a sandbox's root. Blocks. */
bool homes_cover(const char *homes, const char *path);

/* The same, with `exists` to say whether there is such a home. */
bool homes_cover_by(const char *homes, const char *path, bool (*exists)(const char *home));

#endif
