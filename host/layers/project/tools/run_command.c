#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/project/command_line.h"

static struct parameter command_parameter = {
    .name = "command",
    .description = "A program and its arguments, quoted as for a shell, such as: git commit -m "
                   "'Fix it'. It may start with NAME=value words.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = COMMAND_BYTES_MAX,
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
        "Runs a bash line in the sandbox, waits, and returns how it ended with its output. cd and "
        "variables do not last, and whatever it leaves running is ended. For long work, use "
        "start_process.";
}

static const struct field fields[] = {
    {"output_id", .type = FIELD_TEXT},
    {.members = fields_of_run},
};

const struct tool extension_run_process = {
    .name = "run_process",
    .description = "As run_command, but takes a program and its arguments as a list.",
    .fields = fields,
};

struct tool tool_run_command = {
    .name = "run_command",
    .title = "Run a command line",
    .description =
        "Runs one command in the sandbox, waits, and returns how it ended with its output. There "
        "is "
        "no shell: for pipes, &&, redirection, wildcards or $VARIABLES, write a script and run it. "
        "Use cwd instead of cd, and start_process for long work.",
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
    .fields = fields,
    .handle = handle,
};
