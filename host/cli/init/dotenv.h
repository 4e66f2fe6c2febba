/* A project's .env files, which a new sandbox.json hides. */
#ifndef HOST_CLI_INIT_DOTENV_H
#define HOST_CLI_INIT_DOTENV_H

#include "host/core/work/workspace.h"
#include "host/layers/sandbox/policy.h"

/* Adds the paths to hide, from the root. One that git tracks gets a warning instead. It needs a
 * working sandbox. Returns false after logging, if the list could be wrong. Blocks. */
bool dotenv_choose(struct workspace *workspace, struct strings *hidden);

/* Warns of those paths, and of the .env files that lie too far in to be chosen, where they exist
 * and `policy` lets commands read them. Blocks. */
void dotenv_warn_of_exposed(const char *root, const struct strings *paths,
                            const struct policy *policy);

#endif
