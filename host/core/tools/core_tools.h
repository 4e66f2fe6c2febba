/* The seven tools that every server has. */
#ifndef HOST_CORE_TOOLS_CORE_TOOLS_H
#define HOST_CORE_TOOLS_CORE_TOOLS_H

#include "host/core/tools/tool.h"

extern const struct tool tool_ping;
extern const struct tool tool_rotate_workspace_token;
extern const struct tool tool_run_process;
extern const struct tool tool_start_process;
extern const struct tool tool_poll_process;
extern const struct tool tool_cancel_process;
extern const struct tool tool_read_file;

#endif
