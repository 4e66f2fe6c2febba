/* The flags that choose connectors and override their settings. */
#ifndef HOST_CLI_ARGUMENTS_CONNECTOR_FLAGS_H
#define HOST_CLI_ARGUMENTS_CONNECTOR_FLAGS_H

#include "host/cli/arguments/command.h"
#include "host/core/connectors/connector.h"

enum { CONNECTORS_MAX = 16 };

#define CONNECTOR_OPTION_CREDENTIAL_FILE                                                           \
    {                                                                                              \
        "credential-file", "[NAME=]PATH", "take connector NAME's key from PATH, not descriptor 3", \
            true                                                                                   \
    }

extern const struct command_option connector_options[];

/* Adds the name or path of each connector that the flags ask for, or else stdio, and opens the
 * credentials. Returns 0, or an exit status after logging. */
int connector_flags_read(const struct invocation *invocation, struct strings *wanted);

/* Opens each --credential-file. Returns false after logging. */
bool connector_flags_open_credentials(const struct invocation *invocation);

/* Lays the flags over a loaded connector's configuration. */
void connector_flags_apply(const struct invocation *invocation, struct connector *connector);

#endif
