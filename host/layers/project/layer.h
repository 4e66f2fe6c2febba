/* Holds a client's work to its project's rules, and gives it the project's environment. */
#ifndef HOST_LAYERS_PROJECT_LAYER_H
#define HOST_LAYERS_PROJECT_LAYER_H

#include "host/core/work/layer.h"
#include "host/layers/sandbox/reload.h"

/* It admits after the sandbox, which has by then read the rules again. */
extern const struct layer project_layer;

/* Turns the layer on for the real path `root`. It takes the file, which rules_open gave. Blocks. */
void project_enforce(const char *root, struct reload_file *rules);

/* While work that this layer admitted runs: whether read_file would accept a regular file at
 * `path`, which is relative to the root and has no link in it. */
bool project_may_read(const struct work *work, const char *path);

#endif
