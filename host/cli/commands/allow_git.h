/* `sonbal allow --git` and `--sign`. Each needs the core open, and returns false after logging. */
#ifndef HOST_CLI_COMMANDS_ALLOW_GIT_H
#define HOST_CLI_COMMANDS_ALLOW_GIT_H

#include "host/layers/sandbox/policy.h"

/* `root` is NULL for every project. Without a `remote`, the order is about signing. */
struct git_order {
    const char *root;
    const struct policy *policy;
    const char *remote;
    struct strings branches;
    bool removes;
};

bool allow_git(const struct git_order *order);

#endif
