/* The watches and timers that connectors put on the loop. */
#ifndef HOST_CORE_CONNECTORS_WATCH_H
#define HOST_CORE_CONNECTORS_WATCH_H

#include "host/core/connectors/connector.h"

/* Sets the table's functions for them. */
void watch_fill_table(struct sonbal_host *host);

/* Closes those that a connector has left. */
void watch_forget(const struct connector *connector);

#endif
