#include "host/cli/commands/table.h"

#include "host/base/config/settings.h"
#include "host/cli/arguments/project.h"
#include "host/cli/wrap/bridge.h"
#include "host/core/server/core.h"

#include <stdlib.h>

static int run_bridge(const struct invocation *invocation, struct wrap_spec *spec)
{
    char *const folder = project_named_folder(invocation);
    sandbox_demand((struct sandbox_demands){.for_mcp = true});
    spec->workspace = project_open_workspace(folder);
    const int status = spec->workspace != NULL ? bridge_run(spec) : EXIT_FAILURE;
    core_close();
    free(folder);
    return status;
}

static int run(const struct invocation *invocation)
{
    struct wrap_spec spec = {.arguments = &invocation->operands};
    int status = EXIT_SUCCESS;
    invocation_values(invocation, "pass-env", &spec.passed);
    for (size_t index = 0; index < spec.passed.count && status == EXIT_SUCCESS; index++) {
        if (!environment_name_is_valid(spec.passed.items[index])) {
            status = invocation_reject(invocation, "--pass-env takes a variable's name alone");
        }
    }
    if (status == EXIT_SUCCESS) {
        status = run_bridge(invocation, &spec);
    }
    strings_free(&spec.passed);
    return status;
}

const struct command command_wrap = {
    .name = "wrap",
    .operands = "-- SERVER [ARGUMENT]...",
    .summary = "put another stdio MCP server in the sandbox",
    .details =
        "The server is sandboxed unless \"mcpSandboxing\" is false in sandbox.json. When that\n"
        "changes it is restarted, and the client stays connected. The exit status is the\n"
        "server's; 126 if it was refused or cannot run, 127 if it is missing.",
    .options = {(const struct command_option[]){
        {"cwd", "DIR", "use DIR as the workspace, not the working folder", false},
        {"pass-env", "NAME", "give the sandboxed server this variable of ours", true},
        {0},
    }},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .runs_operands = true,
    .run = run,
};
