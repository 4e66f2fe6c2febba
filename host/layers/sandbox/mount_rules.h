/* What a root's sandbox is to show and hide, and which folders cannot be such a root. */
#ifndef HOST_LAYERS_SANDBOX_MOUNT_RULES_H
#define HOST_LAYERS_SANDBOX_MOUNT_RULES_H

#include "host/layers/sandbox/root_sandbox.h"

/* Finds the user's and Sonbal's own folders, and the keys that settings name. Blocks. */
void mount_rules_open(void);

/* Adds the files of git's global settings that these variables name, to those that commands must
 * not change. The usual ones, and those of this process's own variables, are there already. */
void mount_rules_find_git_settings(char *const *variables);

/* Returns NULL if the real path can be a sandbox's root; otherwise why not, which the caller frees.
 */
char *mount_rules_check_root(const char *root);

/* The same for a real path that `sonbal allow` is to open. The text does not name it. Blocks. */
char *mount_rules_check_opening(const char *path, bool for_writing);

/* Whether the real path lies in a place for logins, or among Sonbal's own files and keys. */
bool mount_rules_holds_secrets(const char *path);

/* The value of HOME inside. */
const char *mount_rules_home(void);

/* Returns false if the rules are more than a keeper can be sent. */
bool mount_rules_add(const struct root_sandbox *sandbox, struct sandbox_spec *sandbox_spec);

#endif
