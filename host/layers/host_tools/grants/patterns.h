/* Matches a grant's patterns against a call's arguments, joined by spaces. Sonbal does not know
 * which flags of a tool take a value, so a word after a flag may be a value or a command. Each
 * function resolves that doubt on the safe side. They are pure. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_PATTERNS_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_PATTERNS_H

#include "runtime/base/buffer.h"

enum denial {
    DENIAL_NONE,
    DENIAL_UNSURE,        /* There were too many readings of the flags to try them all. */
    DENIAL_WITHOUT_FLAGS, /* A pattern matches once some flags are left out, or moved to the end. */
    DENIAL_AS_WRITTEN,
};

/* A pattern may start with `name`, which is the tool's. */
enum denial patterns_deny(const struct strings *patterns, const char *name,
                          const struct strings *arguments);

/* Whether a pattern matches the arguments as they are written. A match does not count if it starts
 * in what may be a flag's value, or takes such a value before the command for several words. */
bool patterns_allow(const struct strings *patterns, const struct strings *arguments);

#endif
