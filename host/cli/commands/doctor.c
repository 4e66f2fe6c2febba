#include "host/cli/commands/table.h"

#include "host/cli/arguments/connector_flags.h"
#include "host/cli/arguments/project.h"
#include "host/cli/doctor/checks.h"
#include "host/core/server/core.h"
#include "host/layers/events/events.h"
#include "runtime/system/system.h"

#include <stdlib.h>

/* In order: each can use what those before it have opened. */
static void (*const checks[])(struct diagnosis *) = {
    check_configuration, check_state_folder, check_workspace,  check_sandbox,    check_git,
    check_toolchains,    check_programs,     check_host_tools, check_job_limits,
};

static int diagnose(const struct invocation *invocation, const struct strings *connectors)
{
    char *const folder = project_named_folder(invocation);
    struct diagnosis diagnosis = {
        .folder = folder,
        .steps = invocation_value(invocation, "json") != NULL ? json_array() : NULL,
    };
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        checks[index](&diagnosis);
    }
    if (strings_contain(connectors, "stdio") &&
        invocation_value(invocation, "config-dir") == NULL) {
        check_config_is_found(&diagnosis);
    }
    core_close();
    check_connectors(&diagnosis, invocation, connectors);
    if (diagnosis.steps != NULL) {
        project_print_json(json_pack("{s:b,s:s,s:o}", "ok", !diagnosis.failed, "version",
                                     SONBAL_VERSION, "checks", diagnosis.steps));
    }
    free(folder);
    return diagnosis.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    struct strings connectors = {0};
    /* A connector reads its key here too, also when the configuration is too bad to open the core.
     */
    system_hide_process();
    events_silence(); /* The probes are not the user's history. */
    int status = connector_flags_read(invocation, &connectors);
    status = status == EXIT_SUCCESS ? diagnose(invocation, &connectors) : status;
    strings_free(&connectors);
    return status;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "check the installation and a workspace, and print each cure",
    .details = "With --connector, that connector also checks its settings and its way to the\n"
               "client. The exit status is 1 if a check failed; a warning does not count.",
    .options = {(const struct command_option[]){
                    {"cwd", "DIR", "check DIR as the workspace, not the working folder", false},
                    {"json", NULL, "print the result as JSON", false},
                    {0},
                },
                connector_options},
    .run = run,
};
