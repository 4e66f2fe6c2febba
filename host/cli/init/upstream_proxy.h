/* Offers to send the sandbox's connections through the proxy that the user's environment names. */
#ifndef HOST_CLI_INIT_UPSTREAM_PROXY_H
#define HOST_CLI_INIT_UPSTREAM_PROXY_H

#include "host/cli/init/setup.h"

bool upstream_proxy_offer(const struct setup *setup);

#endif
