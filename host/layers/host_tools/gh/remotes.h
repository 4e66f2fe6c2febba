/* The repositories that a project's remotes name, by git's settings as the user left them. Files
 * that a command could have written are not read, and no program is run. */
#ifndef HOST_LAYERS_HOST_TOOLS_GH_REMOTES_H
#define HOST_LAYERS_HOST_TOOLS_GH_REMOTES_H

#include "runtime/base/buffer.h"

/* Owns its members, other than the two that remotes_load was given. */
struct remotes {
    const char *root;
    const char *host;            /* gh's default host. */
    struct strings rewrites;     /* For each insteadOf, the prefix and then its replacement. */
    struct strings repositories; /* The project's own, as gh_target.h writes them. */
};

/* `root` is a real path. Blocks. */
struct remotes remotes_load(const char *root, const char *host);
void remotes_free(struct remotes *remotes);

/* The repository that a remote's address leads to after insteadOf and ssh's host aliases, or NULL.
 * The caller frees it. Blocks. */
char *remotes_resolve(const struct remotes *remotes, const char *address);

#endif
