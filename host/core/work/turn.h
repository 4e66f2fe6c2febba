/* The layer that makes write_file and edit_file take turns, also between a user's servers.
 *
 * The lock is a file in the state folder, which no sandbox shows. The file helper could not hold
 * it, because any lock that the helper can reach is one that a command can take as well. */
#ifndef HOST_CORE_WORK_TURN_H
#define HOST_CORE_WORK_TURN_H

#include "host/core/work/layer.h"

/* It comes first, so that the other layers judge the work after its wait. */
extern const struct layer turn_layer;

#endif
