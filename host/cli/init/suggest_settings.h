/* Offers the global settings that a project needs and cannot give itself: the user's toolchains,
 * and the package services. It also records the user's PATH, and names the logins that commands go
 * without. */
#ifndef HOST_CLI_INIT_SUGGEST_SETTINGS_H
#define HOST_CLI_INIT_SUGGEST_SETTINGS_H

#include "host/cli/init/setup.h"

/* Returns false after logging. Blocks. */
bool suggest_settings(const struct setup *setup);

#endif
