/* The user's settings for package managers, as commands get them: those that decide where packages
 * come from and how they are installed, and no login. */
#ifndef HOST_LAYERS_USER_SETTINGS_REGISTRIES_H
#define HOST_LAYERS_USER_SETTINGS_REGISTRIES_H

#include "host/layers/user_settings/carried.h"

/* Adds each package manager's file, and names the logins that it left out. Blocks. */
void registries_carry(struct carried *carried);

#endif
