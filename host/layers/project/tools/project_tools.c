#include "host/layers/project/tools/project_tools.h"

const struct tool *const project_tools[] = {
    &tool_write_file, &tool_edit_file, &tool_list_directory, &tool_run_command, NULL,
};
