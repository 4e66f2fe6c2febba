/* What a root's sandbox is to show and hide. */
#ifndef HOST_LAYERS_SANDBOX_MOUNT_RULES_H
#define HOST_LAYERS_SANDBOX_MOUNT_RULES_H

#include "host/layers/sandbox/root_sandbox.h"

/* Finds the user's files that every sandbox's rules name. Blocks. */
void mount_rules_open(void);

/* Adds the files of git's global settings that these variables name, to those that commands must
 * not change. The usual ones, and those of this process's own variables, are there already. */
void mount_rules_find_git_settings(char *const *variables);

/* The value of HOME inside. */
const char *mount_rules_home(void);

/* Returns false if the rules are more than a keeper can be sent. */
bool mount_rules_add(const struct root_sandbox *sandbox, struct sandbox_spec *sandbox_spec);

#endif
