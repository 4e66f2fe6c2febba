#include "host/core/mcp/instructions.h"

#include "host/base/json/value.h"

static const char *instructions =
    "Runs commands and reads files on the user's machine. First take a token for the project's "
    "folder with two calls of rotate_workspace_token. Use run_process for short commands, and "
    "start_process with poll_process for long ones. argv is not a shell line.";

void instructions_set(char *text)
{
    instructions = text;
}

void instructions_append(struct buffer *reply)
{
    json_t *const text = value_of_text(instructions);
    value_append(reply, text);
    json_decref(text);
}
