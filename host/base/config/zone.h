/* The user's time zone, which commands and host tools keep. */
#ifndef HOST_BASE_CONFIG_ZONE_H
#define HOST_BASE_CONFIG_ZONE_H

#include "runtime/base/buffer.h"

/* The zone file that libc reads under `environment`, if a sandbox must be told to show it because
 * it, or a link on the way, lies outside the system folders. Otherwise NULL. The caller frees the
 * path. Blocks. */
char *zone_file_to_show(const struct strings *environment);

#endif
