/* What the sandbox keeps for one work, from its admission to its last result. */
#ifndef HOST_LAYERS_SANDBOX_SANDBOXED_WORK_H
#define HOST_LAYERS_SANDBOX_SANDBOXED_WORK_H

#include "host/layers/sandbox/root_sandbox.h"

/* As the `admit` of struct layer. */
void sandboxed_work_admit(struct work *work);

/* The process 1 of work that runs in the sandbox now, or else 0. */
pid_t sandboxed_work_process(const struct work *work);

/* After a new policy: ends commands that have the host's network if it is now filtered, since
 * nothing can filter their connections. */
void sandboxed_work_review_all(struct root_sandbox *sandbox);

#endif
