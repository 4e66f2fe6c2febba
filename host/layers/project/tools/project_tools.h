/* The tools that `sonbal run` lists after the seven. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_PROJECT_TOOLS_H
#define HOST_LAYERS_PROJECT_TOOLS_PROJECT_TOOLS_H

#include "host/core/tools/tool.h"

/* As much as one message can hold. The project's rules usually allow less. */
enum { CONTENT_BYTES_MAX = 16 * 1024 * 1024 };

enum { COMMAND_BYTES_MAX = 128 * 1024, PATTERN_BYTES_MAX = 16 * 1024 };

extern const struct tool tool_write_file;
extern const struct tool tool_edit_file;
extern const struct tool tool_list_directory;
extern struct tool tool_run_command;
extern const struct tool tool_search_files;
extern const struct tool tool_edit_files;
extern const struct tool tool_view_image;
extern const struct tool tool_read_output;
extern const struct tool tool_send_input;
extern const struct tool tool_request_access;

/* What three of the seven gain; see tools_add. */
extern const struct tool extension_run_process;
extern const struct tool extension_start_process;
extern const struct tool extension_poll_process;

extern const struct field fields_of_job_wait[];

/* Rewords run_command for rules that have commands.shell. */
void run_command_describe_shell(void);

/* Lists them all, and sets the server's instructions, worded for this root and for rules with or
 * without commands.shell. */
void project_tools_add(const char *root, bool has_shell);

#endif
