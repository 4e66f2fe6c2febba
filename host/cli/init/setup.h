/* What every step of `sonbal init` is given, and the one way in which a step makes an offer. */
#ifndef HOST_CLI_INIT_SETUP_H
#define HOST_CLI_INIT_SETUP_H

#include "host/cli/arguments/command.h"
#include "host/core/work/workspace.h"
#include "host/layers/project/kind.h"
#include "host/layers/sandbox/policy.h"

#include <jansson.h>

struct setup {
    const struct invocation *invocation;
    struct workspace *workspace;
    const char *root; /* A real path. */
    struct kinds kinds;
};

/* The policy that is now in force, which is valid until the loop next runs. Gives NULL after
 * logging if the sandbox does not work. Blocks. */
const struct policy *setup_policy(const struct setup *setup);

/* Settings that a project cannot give itself. Either object may be NULL. */
struct offer {
    /* Each completes "Settings in FILE can let this project's commands:". */
    struct strings lines;
    json_t *entry;   /* For the root's entry under "workspaces" in the global sandbox.json. */
    json_t *general; /* For the top level of that file. */
};

/* Adds an fs_read rule with this effect to the entry, unless there are no paths. */
void offer_add_rule(struct offer *offer, const char *effect, const struct strings *paths);

/* Shows the offer, and writes its settings as openings_add does if the user agrees on the terminal
 * or gave --yes. It does nothing if there are no lines. Frees the offer's members. Returns false
 * after logging; a refusal is no failure. Blocks. */
bool setup_offer(const struct setup *setup, struct offer offer);

#endif
