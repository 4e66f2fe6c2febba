/* What the sandbox keeps for one work, from its admission to its last result. */
#ifndef HOST_LAYERS_SANDBOX_STAY_H
#define HOST_LAYERS_SANDBOX_STAY_H

#include "host/layers/sandbox/site.h"

/* As the `admit` of struct layer. */
void stay_admit(struct work *work);

/* After a new policy: ends commands that have the host's network if it is now filtered, since
 * nothing can filter their connections. */
void stay_review_all(struct site *site);

#endif
