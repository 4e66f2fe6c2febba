/* Splits a command line into words as a shell would, and refuses all that needs a shell. Pure. */
#ifndef HOST_LAYERS_PROJECT_SPLIT_H
#define HOST_LAYERS_PROJECT_SPLIT_H

#include "runtime/base/buffer.h"

enum { SPLIT_WORDS_MAX = 4096 };

/* Adds the leading NAME=value words to `assignments`, and the others to `words`. Returns NULL, or
 * the cause and the cure. The caller frees all three. */
char *split_command(const char *line, struct strings *assignments, struct strings *words);

#endif
