/* What a connector says of its own state, for the service manager, the event log and `status`. */
#ifndef HOST_CORE_CONNECTORS_STATE_H
#define HOST_CORE_CONNECTORS_STATE_H

#include "host/core/connectors/connector.h"

/* Sets the table's functions for it. */
void state_fill_table(struct sonbal_host *host);

/* A new object with its `name`, `state`, `detail` and `since`, and the `peer` and `client` of its
 * latest message, as far as each is known. Loop thread. */
json_t *state_describe(const struct connector *connector);

/* Tells the layers if its state has changed since the last call. Loop thread. */
void state_announce(struct connector *connector);

#endif
