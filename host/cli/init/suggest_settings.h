/* Offers the global settings that a project needs and cannot give itself: its toolchains, and the
 * package services. */
#ifndef HOST_CLI_INIT_SUGGEST_SETTINGS_H
#define HOST_CLI_INIT_SUGGEST_SETTINGS_H

#include "host/cli/init/setup.h"

/* Returns false after logging. Blocks. */
bool suggest_settings(const struct setup *setup);

#endif
