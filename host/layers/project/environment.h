/* The variables that put a project's own programs first, and then the user's. Commands can write to
 * the folders that they name, so only sandboxed work may get them. */
#ifndef HOST_LAYERS_PROJECT_ENVIRONMENT_H
#define HOST_LAYERS_PROJECT_ENVIRONMENT_H

#include "host/core/work/work.h"
#include "host/layers/sandbox/policy.h"

#define ENVIRONMENT_FOLDER ".sonbal/env"
#define ENVIRONMENT_VENV ENVIRONMENT_FOLDER "/venv"

/* Returns false after logging, if the project has programs that PATH cannot name. Blocks. */
bool environment_check_root(const char *root);

struct environment {
    struct strings variables; /* NAME=value */
    char *stand_ins; /* Optional. A folder of scripts for the user's programs that no rule opens. */
};

/* Finds the environment of the real path `root`, with the settings loaded. Returns false after
 * logging. Close it in either case. Blocks. */
bool environment_open(const char *root, const struct policy *policy,
                      struct environment *environment);

/* For a layer's `admit`, if the sandbox covers the work. */
void environment_give(const struct environment *environment, struct work *work);

void environment_close(struct environment *environment);

#endif
