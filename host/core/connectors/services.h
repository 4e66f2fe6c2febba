/* The host functions for logging, shutting down, settings and diagnosis. */
#ifndef HOST_CORE_CONNECTORS_SERVICES_H
#define HOST_CORE_CONNECTORS_SERVICES_H

#include <sonbal/connector.h>

void services_fill_table(struct sonbal_host *host);

#endif
