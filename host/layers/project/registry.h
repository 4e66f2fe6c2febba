/* The servers that `sonbal run` has started. Each writes one record in its server folder, so it is
 * found even when it does not answer on its control socket. */
#ifndef HOST_LAYERS_PROJECT_REGISTRY_H
#define HOST_LAYERS_PROJECT_REGISTRY_H

#include <jansson.h>
#include <stdbool.h>

enum { REGISTRY_VERSION = 1 };

/* Makes this server's record. Returns false after logging. Blocks. */
bool registry_join(const char *root);

/* Returns a new array of the live servers of the real path `root`. Each has `pid`, `agent`,
 * `started` in Unix seconds, and the `name` of its folder. A server whose record was deleted, or is
 * in another state folder, has no name, and null for `started`. `pid` is 0 for a server in a
 * process namespace that this one cannot see. Gives NULL after logging. Blocks. */
json_t *registry_list(const char *root);

#endif
