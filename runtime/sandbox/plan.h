/* Decides what a sandbox shows, from its mount rules and from the host's files as the path cache
 * has them. */
#ifndef RUNTIME_SANDBOX_PLAN_H
#define RUNTIME_SANDBOX_PLAN_H

#include "runtime/sandbox/layout.h"
#include "runtime/sandbox/sandbox_spec.h"

enum plan_purpose {
    PLAN_FOR_TASK,
    /* No task waits for it, so it makes no folder: the user may be removing them. */
    PLAN_AHEAD,
};

/* Fills an empty layout, or records a failure. `root` is real, or NULL for a trial that no
 * workspace can fail. */
void plan_layout(const char *root, const struct sandbox_spec *sandbox_spec,
                 enum plan_purpose purpose, struct layout *layout);

#endif
