/* The user's global git settings, as commands get them. */
#ifndef HOST_LAYERS_USER_SETTINGS_GIT_SETTINGS_H
#define HOST_LAYERS_USER_SETTINGS_GIT_SETTINGS_H

#include "host/layers/user_settings/carried.h"

/* Adds the private home's .gitconfig, and the files that it names. Blocks. */
void git_settings_carry(struct carried *carried);

/* Whether a key, as git_config_parse spells it, is one whose value cannot be a credential or name a
 * file or a program. */
bool git_settings_key_is_plain(const char *key);

#endif
