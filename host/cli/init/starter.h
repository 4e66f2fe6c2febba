/* The policy files that a project starts with. Pure; the caller frees each text. */
#ifndef HOST_CLI_INIT_STARTER_H
#define HOST_CLI_INIT_STARTER_H

#include "host/layers/project/kind.h"

/* A rules.json under which everyday work on these kinds of project passes. */
char *starter_rules(struct kinds kinds);

/* A sandbox.json that turns the sandbox on. */
char *starter_sandbox(void);

#endif
