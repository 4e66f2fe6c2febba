/* The flags with which a service manager starts the server. */
#ifndef HOST_CLI_SERVICE_SERVICE_H
#define HOST_CLI_SERVICE_SERVICE_H

#include "host/cli/arguments/command.h"

extern const struct command_option service_options[];

/* Acts on those flags, before the core opens or any of the `wanted` connectors is loaded. Returns
 * 0, or an exit status after logging. With --supervise it returns once in each new server. */
int service_begin(const struct invocation *invocation, const struct strings *wanted);

#endif
