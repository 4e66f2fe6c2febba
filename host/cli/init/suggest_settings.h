/* Offers the global settings that a project needs and cannot give itself: its toolchains, and the
 * package services. */
#ifndef HOST_CLI_INIT_SUGGEST_SETTINGS_H
#define HOST_CLI_INIT_SUGGEST_SETTINGS_H

#include "host/layers/project/kind.h"
#include "host/layers/sandbox/policy.h"

/* Shows what `policy` lacks, and writes it for this root if the user agrees, or already has.
 * Returns false after logging. Blocks. */
bool suggest_settings(const char *root, struct kinds kinds, const struct policy *policy,
                      bool agreed);

#endif
