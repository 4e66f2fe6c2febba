/* Plain `sonbal`, for commands that serve in the same way. */
#ifndef HOST_CLI_COMMANDS_SERVE_H
#define HOST_CLI_COMMANDS_SERVE_H

#include "host/cli/arguments/command.h"

/* Serves the connectors that connector_options chose, until a shutdown. `prepare` is optional; it
 * runs once the core is open and before any connector starts, and returns false after logging. */
int serve(const struct invocation *invocation, bool (*prepare)(const struct invocation *));

#endif
