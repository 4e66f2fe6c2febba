/* Holds a client's work to its project's rules, and gives it the project's environment. */
#ifndef HOST_LAYERS_PROJECT_LAYER_H
#define HOST_LAYERS_PROJECT_LAYER_H

#include "host/core/work/layer.h"
#include "host/layers/sandbox/policy.h"
#include "host/layers/sandbox/reload.h"

/* It admits after the sandbox, which has by then read the rules again. */
extern const struct layer project_layer;

/* Turns the layer on. It takes the file, which rules_open gave. */
void project_enforce(struct reload_file *rules);

/* Finds the environment of the real path `root`, which sandboxed commands get from then on, also
 * while the layer is off. Returns false after logging. Blocks. */
bool project_find_environment(const char *root, const struct policy *policy);

/* Adds the rules in force for file_rules_judge, and returns the size of the largest file to read.
 */
uint64_t project_file_rules(struct strings *list);

/* While work that this layer admitted runs: whether read_file would accept a regular file at
 * `path`, which is relative to the root and has no link in it. */
bool project_may_read(const struct work *work, const char *path);

#endif
