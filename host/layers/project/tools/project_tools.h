/* The tools that `sonbal run` lists after the seven. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_PROJECT_TOOLS_H
#define HOST_LAYERS_PROJECT_TOOLS_PROJECT_TOOLS_H

#include "host/core/tools/tool.h"

/* As much as one message can hold. The project's rules usually allow less. */
enum { CONTENT_BYTES_MAX = 16 * 1024 * 1024 };

extern const struct tool tool_write_file;
extern const struct tool tool_edit_file;
extern const struct tool tool_list_directory;
extern struct tool tool_run_command;

/* Rewords run_command for rules that have commands.shell. */
void run_command_describe_shell(void);

/* Lists them all, worded for rules with or without commands.shell. */
void project_tools_add(bool has_shell);

#endif
