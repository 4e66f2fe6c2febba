/* Tells a client when a command may have failed because of a hidden secret. */
#ifndef HOST_LAYERS_SANDBOX_SECRET_HINT_H
#define HOST_LAYERS_SANDBOX_SECRET_HINT_H

#include "host/core/work/result.h"

/* Adds a note if a line of a failed command's output has an error and a secret's name. */
void secret_hint_add(struct bytes output, struct result *result);

#endif
