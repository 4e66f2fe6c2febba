/* Decides which of a caller's environment variables a host tool gets. A tool runs with the host's
 * environment, so a variable that it would obey must either reach it or stop the call. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_VARIABLES_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_VARIABLES_H

#include "host/layers/host_tools/grants/grant.h"

/* Checks an item of `caller_env`, which is a name, or a prefix followed by `*`. Returns NULL, or
 * the cause and the cure, which the caller frees. */
char *variables_check_name(const char *name);

/* Makes this process's own variables count as a caller's too, for `sonbal exec`. Call it before
 * any command starts. */
void variables_count_own_environment(void);

/* Each list holds NAME=value. */
struct variable_sources {
    const struct strings *caller;
    const struct strings *server; /* What the user's settings give every command. */
    const struct strings *tool;   /* What the tool gets in any case. */
};

/* Adds to `passed` the caller's variables that the tool is to get. Returns NULL, or why the call
 * must be refused, which names no value, and which the caller frees. */
char *variables_select(const struct grant *grant, struct variable_sources sources,
                       struct strings *passed);

#endif
