#include "host/cli/commands/table.h"

#include "host/base/config/settings.h"
#include "host/cli/arguments/project.h"
#include "host/core/server/core.h"
#include "host/core/work/foreground.h"
#include "host/layers/host_tools/grants/variables.h"
#include "host/layers/sandbox/hints.h"

#include <stdlib.h>

static int run(const struct invocation *invocation)
{
    char *const folder = project_named_folder(invocation);
    variables_count_own_environment();
    struct workspace *const workspace = project_open_workspace(folder);
    int status = EXIT_FAILURE;
    if (workspace != NULL) {
        struct work *const work =
            foreground_create("exec", (const char *const *)invocation->operands.items,
                              job_limits_timeout(&settings()->job_limits, 0));
        work->may_call_host_tools = true;
        hints_prepare(work);
        status = foreground_run_with_input(work, workspace);
        work_release(work);
    }
    /* The sandbox's launcher takes a last look at the files, on which the next `exec` may rely. */
    enum { LAST_LOOK_MS = 5000 };
    core_close_within(LAST_LOOK_MS);
    free(folder);
    return status;
}

const struct command command_exec = {
    .name = "exec",
    .operands = "-- COMMAND [ARGUMENT]...",
    .summary = "run one command as a client's would run",
    .details = "The command gets a client's environment, policy and sandbox, and any piped or\n"
               "redirected input, but no terminal. job_limits apply. The exit status is the\n"
               "command's, or 128 + its signal; 124 after the timeout, 125 if the input cannot\n"
               "be read, 126 if it was refused or cannot run, 127 if it is missing.",
    .options = {(const struct command_option[]){
        {"cwd", "DIR", "use DIR as the workspace, not the working folder", false},
        {0},
    }},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .runs_operands = true,
    .run = run,
};
