#include "host/layers/project/tools/project_tools.h"

#include "host/base/config/settings.h"
#include "host/core/tools/launch.h"
#include "host/layers/project/split.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct parameter command_parameter = {
    .name = "command",
    .description = "A program and its arguments, quoted as for a shell, such as: git commit -m "
                   "'Fix it'. It may start with NAME=value words.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = 128 * 1024,
};

static char *check_assignments(const struct strings *assignments)
{
    for (size_t index = 0; index < assignments->count; index++) {
        const char *const word = assignments->items[index];
        if (text_starts_with(word, "PATH=") || text_starts_with(word, "LD_")) {
            return text_format("it sets %.*s, which decides what runs; leave that out",
                               (int)strcspn(word, "="), word);
        }
    }
    return NULL;
}

static void handle(struct call *call)
{
    struct work *const work = launch_create(call, &parameter_run_timeout);
    struct strings assignments = {0};
    char *problem =
        split_command(call_text(call, &command_parameter), &assignments, &work->arguments);
    problem = problem != NULL ? problem : check_assignments(&assignments);
    if (problem == NULL) {
        environment_apply(&work->environment, &assignments);
        launch_run(call, work);
    } else {
        work_release(work);
        call_finish(call, result_error("invalid_arguments", "command: %s", problem));
    }
    strings_free(&assignments);
    free(problem);
}

const struct tool tool_run_command = {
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
            &parameter_run_timeout,
            NULL,
        },
    .fields = fields_of_run,
    .handle = handle,
};
