#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/project/command_line.h"

static struct parameter command_parameter = {
    .name = "command",
    .description = "A program and its arguments, quoted as for a shell, such as: git commit -m "
                   "'Fix it'. It may start with NAME=value words.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = 128 * 1024,
};

static void handle(struct call *call)
{
    struct work *const work = launch_create(call, &parameter_run_timeout);
    command_line_set(work, call_text(call, &command_parameter));
    launch_run(call, work);
}

void run_command_describe_shell(void)
{
    command_parameter.description = "A bash line.";
    tool_run_command.description =
        "Runs a bash line in the project's sandbox, waits, and answers as run_process does. Each "
        "call has a new shell, so cd and variables do not last. For long work, use start_process.";
}

struct tool tool_run_command = {
    .name = "run_command",
    .title = "Run a command line",
    .description =
        "Runs one command line in the project's sandbox, waits, and answers as run_process does. "
        "There is no shell: no pipes, &&, redirection, wildcards or $VARIABLES. Use cwd instead of "
        "cd. For those, write a script and run it; for long work, use start_process.",
    .effect = TOOL_RUNS_ANYTHING,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &command_parameter,
            &parameter_cwd,
            &parameter_stdin,
            &parameter_run_timeout,
            &parameter_max_output_bytes,
            NULL,
        },
    .fields = fields_of_run,
    .handle = handle,
};
