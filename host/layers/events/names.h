/* Tells from a name whether its value is a credential. Pure. */
#ifndef HOST_LAYERS_EVENTS_NAMES_H
#define HOST_LAYERS_EVENTS_NAMES_H

#include "runtime/base/buffer.h"

/* The length of the name that `text` starts with: letters, digits and any of "_-.". */
size_t names_length(const char *text);

/* Whether a variable, option, header or key of this name, in any case, gives `value` as a secret.
 */
bool names_mark_secret(struct bytes name, const char *value);

#endif
