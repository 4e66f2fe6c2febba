/* Decides which era a message belongs to, and whether its headers agree with its body. */
#ifndef HOST_CORE_MCP_ENVELOPE_H
#define HOST_CORE_MCP_ENVELOPE_H

#include "host/core/mcp/request.h"

/* The revision that the headers imply, before the body is read. */
enum revision envelope_revision(struct peer *peer, const struct sonbal_message *headers);

/* Puts the request in the session that the headers name. If that fails, it ends the request. */
bool envelope_check_session(struct request *request, const struct sonbal_message *headers);

/* Checks one parsed message, and serves it. */
void envelope_serve(struct request *request, const struct sonbal_message *headers, json_t *message);

#endif
