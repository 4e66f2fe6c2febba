/* The methods that the server answers. */
#ifndef HOST_CORE_MCP_METHODS_H
#define HOST_CORE_MCP_METHODS_H

#include "host/core/mcp/request.h"

/* Serves a request whose envelope is sound. `params` may be NULL, and is not kept. */
void methods_serve(struct request *request, const char *method, json_t *params);

#endif
