/* Tells the options that a command gives to an interpreter or a shell from those that it gives to
 * the script. Pure. */
#ifndef HOST_LAYERS_PROJECT_INTERPRETER_H
#define HOST_LAYERS_PROJECT_INTERPRETER_H

#include "runtime/base/buffer.h"

/* The item of `blocked` that the NULL-terminated `arguments` give to an interpreter, or NULL. */
const char *interpreter_blocked(char *const *arguments, const struct strings *blocked);

#endif
