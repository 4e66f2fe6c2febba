/* Undo: has a checkpoint taken before and after each piece of a client's work that can write. */
#ifndef HOST_LAYERS_HISTORY_HISTORY_H
#define HOST_LAYERS_HISTORY_HISTORY_H

#include "host/core/work/layer.h"

/* It is on in a server with a locked workspace, to which it also adds its two tools. It admits
 * after every layer that can refuse work or wait for the user. */
extern const struct layer history_layer;

#endif
