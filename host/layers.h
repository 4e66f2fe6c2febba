/* The opt-in layers of the sonbal executable. */
#ifndef HOST_LAYERS_H
#define HOST_LAYERS_H

#include "host/core/work/layer.h"

/* For layers_use. */
extern const struct layer *const all_layers[];

#endif
