/* What a sandbox opens and protects so that git works inside, and the user's own git stays safe. */
#ifndef RUNTIME_SANDBOX_GIT_H
#define RUNTIME_SANDBOX_GIT_H

#include "runtime/base/buffer.h"

/* Each list may name paths that are missing, and nothing is to be opened through a link. A zeroed
 * one is empty. */
struct git_needs {
    struct strings readable;
    struct strings writable;
    struct strings frozen;
    struct strings reopened; /* Writable, although under a frozen path. */
    struct strings forbidden;
};

/* The real path that the file FOLDER/NAME gives after `prefix`, which the caller frees; or NULL. */
char *git_read_pointer(const char *folder, const char *name, const char *prefix);

/* `homes` is as in homes.h. */
void git_find_needs(const char *root, const char *homes, struct git_needs *needs);
void git_needs_free(struct git_needs *needs);

#endif
