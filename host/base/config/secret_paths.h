/* The files that hold this server's keys and tokens. The sandbox hides them from commands. */
#ifndef HOST_BASE_CONFIG_SECRET_PATHS_H
#define HOST_BASE_CONFIG_SECRET_PATHS_H

#include "runtime/base/buffer.h"

/* Copies an absolute path into the list, unless it is there already. */
void secret_paths_add(const char *path);

/* The list. Its paths may be symbolic links, which each launch follows anew. */
const struct strings *secret_paths(void);

#endif
