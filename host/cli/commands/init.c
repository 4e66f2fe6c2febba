#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/cli/init/dotenv.h"
#include "host/cli/init/install.h"
#include "host/cli/init/repository.h"
#include "host/cli/init/scaffold.h"
#include "host/cli/init/suggest_settings.h"
#include "host/core/server/core.h"
#include "host/layers/host_tools/grants/project.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/executable.h"
#include "host/layers/project/rules.h"
#include "host/layers/project/toolchain.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/sandbox/trusted_copy.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool suggest_tools(const char *root)
{
    char *problem = NULL;
    struct reload_file *const file = rules_open(root, &problem);
    if (file == NULL) {
        return project_check(problem);
    }
    struct document document;
    const bool offered = document_parse(&document, file->path, buffer_bytes(&file->text)) &&
                         grants_offer_requests(root, &document);
    grants_print_summary(root);
    document_free(&document);
    reload_close(file);
    return offered;
}

static void print_client_settings(const char *root)
{
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *const[]){"run", "--cwd", root, NULL});
    /* A client starts the server with none of this shell's variables. */
    if (folders()->config_is_named) {
        strings_add_all(&arguments, (const char *const[]){"--config-dir", folders()->config, NULL});
    }
    if (folders()->state_is_named) {
        strings_add_all(&arguments, (const char *const[]){"--state-dir", folders()->state, NULL});
    }
    char *const program = executable_as_run(root);
    if (program == NULL) {
        log_warning("cannot find this program's own path: %s; put it in place of \"sonbal\" below",
                    strerror(errno));
    }
    putchar('\n');
    terminal_say(TONE_STRONG, "Add this to your MCP client's settings:");
    project_print_json(json_pack("{s:{s:{s:o,s:o}}}", "mcpServers", "sonbal", "command",
                                 value_of_text(program != NULL ? program : "sonbal"), "args",
                                 value_of_texts(&arguments)));
    free(program);
    strings_free(&arguments);
}

/* Valid until the loop next runs. Gives NULL after logging. */
static const struct policy *working_policy(const char *root)
{
    const struct sandbox_status sandbox = sandbox_inspect(root);
    if (sandbox.state != SANDBOX_ACTIVE) {
        log_error("%s", sandbox.problem);
        log_error(
            "a project needs a working sandbox; once that is mended, run `sonbal init` again");
        return NULL;
    }
    return sandbox.policy;
}

/* Gives the policy that results, or NULL after logging. The sandbox must work before anything is
 * written, since only there can git be asked what it tracks, and a later `init` keeps the file. */
static const struct policy *write_files(struct workspace *workspace, struct kinds kinds)
{
    const char *const root = workspace->root.path;
    if (working_policy(root) == NULL) {
        return NULL;
    }
    struct strings hidden = {0};
    const bool written = dotenv_choose(workspace, &hidden) &&
                         scaffold_project(&workspace->root, kinds, &hidden) && suggest_tools(root);
    const struct policy *const policy = written ? working_policy(root) : NULL;
    if (policy != NULL) {
        dotenv_warn_of_exposed(root, &hidden, policy);
    }
    strings_free(&hidden);
    return policy;
}

static void warn_of_versions(const char *root, struct kinds kinds)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain toolchain = toolchain_find(kind, root);
        if (kinds.has[kind] && toolchain.warning != NULL) {
            log_warning("%s", toolchain.warning);
        }
        toolchain_free(&toolchain);
    }
}

static int set_up(const struct invocation *invocation, struct workspace *workspace)
{
    const char *const root = workspace->root.path;
    struct kinds kinds;
    if (!environment_check_root(root) || !kinds_detect(root, &kinds)) {
        return EXIT_FAILURE;
    }
    char *const description = kinds_describe(kinds);
    terminal_say(TONE_STRONG, "Setting up %s (%s)", root, description);
    free(description);
    const struct policy *const policy = write_files(workspace, kinds);
    if (policy == NULL) {
        return EXIT_FAILURE;
    }
    repository_warn_if_outside(workspace);
    warn_of_versions(root, kinds);
    const bool offered =
        suggest_settings(root, kinds, policy, invocation_value(invocation, "yes") != NULL);
    const int installed = invocation_value(invocation, "no-install") == NULL
                              ? install_project(workspace, kinds)
                              : EXIT_SUCCESS;
    if (installed > EXIT_FAILURE) {
        return installed;
    }
    print_client_settings(root);
    return offered ? installed : EXIT_FAILURE;
}

static int run(const struct invocation *invocation)
{
    char *const root = project_locate(invocation, PROJECT_HERE);
    struct workspace *const workspace =
        root != NULL && trusted_copies_restore(root) && project_check(core_open())
            ? project_open(root)
            : NULL;
    const int status = workspace != NULL ? set_up(invocation, workspace) : EXIT_FAILURE;
    core_close();
    free(root);
    return status;
}

const struct command command_init = {
    .name = "init",
    .summary = "set up a project for `sonbal run`",
    .details =
        "Writes .sonbal/rules.json and .sonbal/sandbox.json unless they are there, installs\n"
        "the project's packages inside the sandbox, and prints the settings for a client.",
    .options = {(const struct command_option[]){
        PROJECT_OPTION_CWD,
        {"no-install", NULL, "make no environment, and fetch nothing", false},
        {"yes", NULL, "open your toolchains and the package services to it without asking", false},
        {0},
    }},
    .run = run,
};
