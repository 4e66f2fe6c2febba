#include "host/cli/commands/table.h"

#include "host/cli/arguments/connector_flags.h"
#include "host/cli/arguments/project.h"
#include "host/cli/commands/serve.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/relay/relay.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/layer.h"
#include "host/layers/project/registry.h"
#include "host/layers/project/rules.h"
#include "host/layers/project/tools/project_tools.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AGENT_BYTES_MAX = 128 };

static bool lock(struct workspace *workspace)
{
    const char *const root = workspace->root.path;
    if (!environment_check_root(root)) {
        return false;
    }
    char *problem = NULL;
    struct reload_file *const rules = rules_open(root, &problem);
    if (rules == NULL) {
        return project_check(problem);
    }
    project_enforce(rules);
    const struct sandbox_status sandbox = sandbox_inspect(root);
    if (sandbox.state != SANDBOX_ACTIVE) {
        log_error("cannot serve without a working sandbox: %s", sandbox.problem);
        return false;
    }
    if (!project_find_environment(root, sandbox.policy)) {
        return false;
    }
    workspace_lock(workspace);
    project_tools_add(root, rules_in(rules)->has_shell);
    host_tools_prepare(workspace);
    return registry_join(root);
}

static bool prepare(const struct invocation *invocation)
{
    const char *const agent = invocation_value(invocation, "agent");
    if (agent != NULL) {
        events_set_agent(agent);
    }
    char *const root = project_locate(invocation, PROJECT_NOT_BELOW);
    struct workspace *const workspace = root != NULL ? project_open(root) : NULL;
    const bool locked = workspace != NULL && lock(workspace);
    if (locked && isatty(STDERR_FILENO)) {
        log_info("serving %s, sandboxed; Ctrl-C ends it. A client usually starts this for you: "
                 "`sonbal init` prints its settings",
                 root);
    }
    free(root);
    return locked;
}

static int run(const struct invocation *invocation)
{
    const char *const agent = invocation_value(invocation, "agent");
    if (agent != NULL && (agent[0] == '\0' || strlen(agent) > AGENT_BYTES_MAX)) {
        return invocation_reject(invocation, "--agent takes a name of 1 to %d bytes",
                                 AGENT_BYTES_MAX);
    }
    return serve(invocation, prepare);
}

const struct command command_run = {
    .name = "run",
    .summary = "serve one project only, always sandboxed",
    .details =
        "This is what a client starts, once `sonbal init` has set the project up. It adds tools\n"
        "that search, edit and run command lines, applies .sonbal/rules.json, and records each\n"
        "change for `sonbal undo`. It needs a working sandbox, and ripgrep to search.",
    .options = {(const struct command_option[]){
                    PROJECT_OPTION_CWD,
                    {"agent", "NAME", "the client's name in status, approvals and the log", false},
                    {0},
                },
                connector_options},
    .run = run,
};
