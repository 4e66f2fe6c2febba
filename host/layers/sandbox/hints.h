/* The kernel refuses with an error number alone. These lines tell a model that it met the sandbox,
 * and what would help, so that it does not just try again. */
#ifndef HOST_LAYERS_SANDBOX_HINTS_H
#define HOST_LAYERS_SANDBOX_HINTS_H

#include "host/core/work/work.h"

/* For work whose output is only passed on: keeps as much of it as hints_add looks at. */
void hints_prepare(struct work *work);

/* Adds a line for each sign of the sandbox in sandboxed work that has failed. */
void hints_add(const struct work *work, struct result *result);

#endif
