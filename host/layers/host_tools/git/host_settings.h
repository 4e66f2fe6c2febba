/* The user's git settings, as the host's git reads them in one project. For the command line, after
 * git_use. A problem is the cause and the cure, which the caller frees. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_HOST_SETTINGS_H
#define HOST_LAYERS_HOST_TOOLS_GIT_HOST_SETTINGS_H

#include "runtime/base/buffer.h"

/* Owns its members. The three lists have an item for each setting, in git's order. */
struct host_settings {
    char *repository; /* The real path of the common git folder, or NULL if there is none. */
    struct strings files;
    struct strings keys;
    struct strings values;
};

/* Fills a zeroed one with the settings whose keys match the POSIX expression `keys`. Fails if
 * commands in `root` could have written one of those. Blocks. */
char *host_settings_read(const char *root, const char *keys, struct host_settings *settings);

/* The last value of a key in lower case, or NULL. */
const char *host_settings_value(const struct host_settings *settings, const char *key);

void host_settings_free(struct host_settings *settings);

#endif
