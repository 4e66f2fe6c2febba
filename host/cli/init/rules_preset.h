/* `sonbal init --shell` and `--strict`: the loosest and the tightest rules that init writes. */
#ifndef HOST_CLI_INIT_RULES_PRESET_H
#define HOST_CLI_INIT_RULES_PRESET_H

#include "host/cli/init/setup.h"

/* Puts the preset that a flag names into the project's rules.json, and says what that changed.
 * Without a flag it offers the shell on a terminal, if this run has just written the file, which
 * `is_new` says. Settings that no preset has are kept. Returns false after logging. Blocks. */
bool rules_preset_apply(const struct setup *setup, bool is_new);

#endif
