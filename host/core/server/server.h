/* Serves through connectors, and shuts down in order. */
#ifndef HOST_CORE_SERVER_SERVER_H
#define HOST_CORE_SERVER_SERVER_H

#include "host/core/connectors/connector.h"

/* What connectors that are to be served must be loaded with. */
extern const struct connector_observer server_observer;

/* Starts the connectors, serves until a signal or one of them asks for a shutdown, and finishes
 * them. The core must be open. `on_started` is optional, and is called if all of them start.
 * Returns the exit status. */
int server_run(struct connector *const *connectors, size_t count, void (*on_started)(void));

/* Asks for a shutdown, as a connector can. Any thread. */
void server_shut_down(enum sonbal_result result);

#endif
