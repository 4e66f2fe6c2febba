/* The host functions for logging, shutting down, settings and diagnosis. */
#ifndef HOST_CORE_CONNECTORS_HOST_API_H
#define HOST_CORE_CONNECTORS_HOST_API_H

#include <sonbal/connector.h>

void host_api_fill_table(struct sonbal_host *host);

#endif
