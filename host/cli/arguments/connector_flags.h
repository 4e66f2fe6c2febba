/* The flags that choose connectors and override their settings. */
#ifndef HOST_CLI_ARGUMENTS_CONNECTOR_FLAGS_H
#define HOST_CLI_ARGUMENTS_CONNECTOR_FLAGS_H

#include "host/cli/arguments/command.h"
#include "host/core/connectors/connector.h"

enum { CONNECTORS_MAX = 16 };

extern const struct command_option connector_options[];

/* Adds the name or path of each connector that the flags ask for, or else stdio, and opens the
 * credential. Returns 0, or an exit status after logging. */
int connector_flags_read(const struct invocation *invocation, struct strings *wanted);

/* Lays the flags over a loaded connector's configuration. */
void connector_flags_apply(const struct invocation *invocation, struct connector *connector);

#endif
