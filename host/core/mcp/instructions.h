/* What the server tells a model about itself, when a client connects. */
#ifndef HOST_CORE_MCP_INSTRUCTIONS_H
#define HOST_CORE_MCP_INSTRUCTIONS_H

#include "runtime/base/buffer.h"

/* Takes text that replaces the plain server's. Call it before the first message is served. */
void instructions_set(char *text);

/* Appends them as a JSON string. */
void instructions_append(struct buffer *reply);

#endif
