/* Whether a command could change what the next server loads, and so make it give up its key. */
#ifndef HOST_CLI_SERVICE_TRUST_H
#define HOST_CLI_SERVICE_TRUST_H

#include <stdbool.h>

/* Each blocks, and returns false after logging the cause and the cure. Paths are absolute. */

/* Whether this process's user can neither write `path` nor swap any folder or link on its way. */
bool trust_path(const char *path);

/* The same, for a folder and each of its entries whose name ends in `suffix`. */
bool trust_folder(const char *path, const char *suffix);

#endif
