/* Tells a client that a call is still at work, so that it and any proxy keep waiting. */
#ifndef HOST_CORE_MCP_PROGRESS_H
#define HOST_CORE_MCP_PROGRESS_H

#include "host/core/mcp/request.h"

/* Does nothing unless `token` is a progress token. */
void progress_start(struct request *request, const json_t *token);

void progress_stop(struct request *request);

#endif
