/* Turns a tool's result into the answer to its request. */
#ifndef HOST_CORE_MCP_ANSWER_H
#define HOST_CORE_MCP_ANSWER_H

#include "host/core/mcp/request.h"

/* The on_finished of a request's call. It ends the request, now or when pacing.h allows. */
void answer_call(struct call *call, const struct result *result);

#endif
