#include "host/cli/commands/serve.h"

#include "host/base/json/value.h"
#include "host/cli/arguments/connector_flags.h"
#include "host/cli/arguments/project.h"
#include "host/cli/commands/table.h"
#include "host/cli/service/service.h"
#include "host/core/connectors/credential.h"
#include "host/core/server/core.h"
#include "host/core/server/server.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/system/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void greet(void)
{
    char *const path = system_executable_path();
    char *const quoted = value_dump(value_of_text(path != NULL ? path : "sonbal"));
    fprintf(stderr,
            "Sonbal " SONBAL_VERSION " is an MCP server that lets an AI client run commands and "
            "read files here.\n"
            "It is waiting for MCP messages on standard input; Ctrl-C ends it.\n\n"
            "A client starts it for you. Add this to the client's MCP settings:\n\n"
            "  {\"mcpServers\": {\"sonbal\": {\"command\": %s}}}\n\n"
            "Commands carry your authority. `sonbal doctor` checks the set-up, and\n"
            "`sonbal --help` shows the rest.\n",
            quoted);
    free(quoted);
    free(path);
}

static int load_and_run(const struct invocation *invocation, const struct strings *wanted)
{
    struct connector *connectors[CONNECTORS_MAX];
    for (size_t index = 0; index < wanted->count; index++) {
        char *problem = NULL;
        connectors[index] = connector_load(wanted->items[index], &server_observer, &problem);
        if (!project_check(problem)) {
            return EXIT_FAILURE;
        }
        connector_flags_apply(invocation, connectors[index]);
        sandbox_hide_named(connectors[index]->values);
    }
    if (!project_check(credential_assign(connectors, wanted->count, true))) {
        return EXIT_FAILURE;
    }
    const bool by_hand = invocation->command == &command_serve &&
                         strings_contain(wanted, "stdio") && isatty(STDIN_FILENO);
    return server_run(connectors, wanted->count, by_hand ? greet : NULL);
}

int serve(const struct invocation *invocation, bool (*prepare)(const struct invocation *))
{
    struct strings wanted = {0};
    int status = connector_flags_read(invocation, &wanted);
    status = status == EXIT_SUCCESS ? service_begin(invocation, &wanted) : status;
    if (status == EXIT_SUCCESS) {
        status = project_check(core_open()) && (prepare == NULL || prepare(invocation))
                     ? load_and_run(invocation, &wanted)
                     : EXIT_FAILURE;
        core_close();
    }
    strings_free(&wanted);
    return status;
}

static int run(const struct invocation *invocation)
{
    return serve(invocation, NULL);
}

const struct command command_serve = {
    .name = "",
    .summary = "an MCP server that lets an AI client run commands and read files",
    .details =
        "To give a client one project in a sandbox, run `sonbal init --shell` in that project.\n"
        "With no command, sonbal serves any folder, on standard input and output unless\n"
        "--connector names another way. Commands can then do all that this user can, unless\n"
        "sandbox.json turns the sandbox on.",
    .options = {connector_options, service_options},
    .run = run,
};
