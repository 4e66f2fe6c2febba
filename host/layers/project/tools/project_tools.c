#include "host/layers/project/tools/project_tools.h"

static const struct tool *const project_tools[] = {
    &tool_write_file, &tool_edit_file, &tool_list_directory, &tool_run_command, NULL,
};

void project_tools_add(bool has_shell)
{
    if (has_shell) {
        run_command_describe_shell();
    }
    tools_add(project_tools);
}
