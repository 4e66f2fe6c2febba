/* The programs that the user's shell would run in a project, and what a sandbox must show of them.
 */
#ifndef HOST_LAYERS_PROJECT_TOOLCHAIN_H
#define HOST_LAYERS_PROJECT_TOOLCHAIN_H

#include "host/layers/project/kind.h"
#include "host/layers/sandbox/policy.h"

/* One folder for PATH. */
struct toolchain {
    char *folder; /* NULL if it is only to be opened. */
    /* The names for which the user's shell comes here, where that takes more than a system folder.
     * Another program of such a name must not run in its place. */
    struct strings programs;
    /* The same for scripts of the user's own. They can hold a secret, so they are not needs. */
    struct strings scripts;
    struct strings needs; /* What commands must be able to read. */
    char *fault;          /* Optional. Why those programs would fail in the user's shell. */
};

struct toolchains {
    struct toolchain *items; /* In the order for PATH. */
    size_t count;
    struct strings logins;    /* Files under the needs that hold one. */
    struct strings warnings;  /* Of versions that the project asks for and that are missing. */
    struct strings variables; /* The user's own for commands, as NAME=value, other than PATH. */
};

/* Follows the user's PATH, with the settings loaded. It reads files and runs nothing. Nothing that
 * a project or a command could have written adds to the needs, except by choosing among the
 * versions that a manager has. Blocks. */
struct toolchains toolchains_find(const char *root, struct kinds kinds,
                                  const struct policy *policy);

/* Whether a rule allows or denies the absolute `path`. Either is the user's decision. */
bool toolchain_has_rule(const struct policy *policy, const char *path);

/* What to do about one of its scripts, which the caller frees; or NULL if a rule has decided. */
char *toolchain_script_cure(const struct toolchain *toolchain, const struct policy *policy,
                            const char *name);

void toolchains_free(struct toolchains *toolchains);

#endif
