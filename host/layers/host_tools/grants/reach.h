/* Checks whether a call points a host tool at files that the sandbox keeps from its caller. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_REACH_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_REACH_H

#include "runtime/base/buffer.h"

struct reach_request {
    const char *root;             /* A real path. */
    const char *folder;           /* Where the tool runs, relative to the root. */
    const struct strings *hidden; /* The patterns from sandbox_hidden. */
    /* These may name neither a hidden file nor one outside the project. */
    const struct strings *arguments;
    /* These are NAME=value, and may name no hidden file. */
    const struct strings *variables;
};

/* Returns NULL, or why the user must be asked, which the caller frees. Blocks. */
char *reach_check(const struct reach_request *request);

#endif
