#include "host/layers/project/tools/project_tools.h"

#include "host/core/mcp/instructions.h"
#include "runtime/base/path.h"

static const struct tool *const project_tools[] = {
    &tool_write_file,        &tool_edit_file,
    &tool_list_directory,    &tool_run_command,
    &tool_search_files,      &tool_edit_files,
    &tool_view_image,        &tool_read_output,
    &tool_send_input,        &tool_request_access,
    &extension_run_process,  &extension_start_process,
    &extension_poll_process, NULL,
};

static char *write_instructions(const char *root, bool has_shell)
{
    return text_format(
        "Works on the project \"%s\" in %s on the user's machine, in a sandbox. Paths are relative "
        "to that folder, and no workspace_token is needed until someone rotates it. Prefer "
        "search_files to grep and find, read_file to cat, and edit_file or edit_files to sed. Run "
        "short commands with run_command, %s. For a long or interactive one, use start_process, "
        "then poll_process with wait_for_text or wait_for_port, or send_input. When output is cut, "
        "search it with read_output instead of running the command again. view_image shows a "
        "screenshot. For a program that needs the user's login, run `sonbal tools list`, or ask "
        "with `sonbal tools request NAME --reason TEXT`.",
        path_last_name(root), root,
        has_shell ? "which takes a bash line"
                  : "which has no shell, and starts only what "
                    ".sonbal/rules.json lists");
}

void project_tools_add(const char *root, bool has_shell)
{
    instructions_set(write_instructions(root, has_shell));
    if (has_shell) {
        run_command_describe_shell();
    }
    tools_add(project_tools);
}
