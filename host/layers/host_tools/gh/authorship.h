/* Tells the settings of a repository that a command made from those that the user made.
 *
 * Commands get private settings only in a repository that was there when they started. One that a
 * command makes keeps its remotes, which are harmless to git but would decide where gh may write.
 * So each command that starts without a .git/config holds a shared lock on a record in the state
 * folder. When the last of them has ended, the record takes a copy of the one that they left. */
#ifndef HOST_LAYERS_HOST_TOOLS_GH_AUTHORSHIP_H
#define HOST_LAYERS_HOST_TOOLS_GH_AUTHORSHIP_H

#include "host/core/work/layer.h"

extern const struct layer authorship_layer;

/* Appends the keys and values, as git_config_parse does, that commands left in the repository whose
 * .git is in the real folder `top`. Returns false if they could have written any of its settings.
 * Blocks. */
bool authorship_of_settings(const char *top, struct strings *by_commands);

#endif
