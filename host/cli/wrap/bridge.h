/* Stands between the client on standard input and output and the wrapped server, which it replaces
 * when the sandbox's settings call for that. */
#ifndef HOST_CLI_WRAP_BRIDGE_H
#define HOST_CLI_WRAP_BRIDGE_H

#include "host/cli/wrap/server.h"

/* With the core open: runs the loop until the server is gone for good. Returns the exit status. */
int bridge_run(const struct wrap_spec *spec);

#endif
