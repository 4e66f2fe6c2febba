/* The step of `sonbal init` that offers "unlistedHosts": "ask" to a project that has a shell. */
#ifndef HOST_CLI_INIT_ASK_OFFER_H
#define HOST_CLI_INIT_ASK_OFFER_H

#include "host/cli/init/setup.h"

/* Returns false after logging. */
bool ask_offer(const struct setup *setup);

#endif
