#include "host/cli/commands/table.h"

#include "host/base/config/settings.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/cli/init/ask_offer.h"
#include "host/cli/init/client_settings.h"
#include "host/cli/init/install.h"
#include "host/cli/init/repository.h"
#include "host/cli/init/rules_preset.h"
#include "host/cli/init/scaffold.h"
#include "host/cli/init/suggest_settings.h"
#include "host/cli/init/upstream_proxy.h"
#include "host/core/server/core.h"
#include "host/layers/history/helper.h"
#include "host/layers/host_tools/grants/project.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/rules.h"
#include "host/layers/sandbox/access_question.h"
#include "host/layers/sandbox/trusted_copy.h"

#include <stdlib.h>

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

/* Nothing is written for a project that `sonbal run` could not serve. */
static bool write_files(const struct setup *setup)
{
    struct workspace *const workspace = setup->workspace;
    const char *const root = setup->root;
    if (setup_policy(setup) == NULL) {
        return false;
    }
    const bool is_new = !kind_has_file(root, RULES_FILE);
    return scaffold_project(&workspace->root, setup->kinds) && rules_preset_apply(setup, is_new) &&
           suggest_tools(root) && setup_policy(setup) != NULL;
}

/* These run in order, once the files are written and before anything is installed. One that returns
 * false has logged why. The others still run, and `init` then exits with 1. */
static bool (*const steps[])(const struct setup *setup) = {
    repository_offer, repository_warn_of_secrets, suggest_settings, ask_offer, upstream_proxy_offer,
};

static int set_up(const struct invocation *invocation, struct workspace *workspace)
{
    struct setup setup = {invocation, workspace, workspace->root.path, {{0}}};
    if (!environment_check_root(setup.root) || !kinds_detect(setup.root, &setup.kinds)) {
        return EXIT_FAILURE;
    }
    char *const description = kinds_describe(setup.kinds);
    terminal_say(TONE_STRONG, "Setting up %s (%s)", setup.root, description);
    free(description);
    if (!write_files(&setup)) {
        return EXIT_FAILURE;
    }
    bool fine = true;
    for (size_t index = 0; index < COUNT_OF(steps); index++) {
        fine = steps[index](&setup) && fine;
    }
    const int installed = invocation_value(invocation, "no-install") == NULL
                              ? install_project(workspace, setup.kinds)
                              : EXIT_SUCCESS;
    if (installed > EXIT_FAILURE) {
        return installed;
    }
    /* The project works without it, and its first call tries again. */
    if (settings()->history.enabled) {
        helper_run(setup.root, "prepare", json_object());
    }
    client_settings_print(setup.root);
    return fine ? installed : EXIT_FAILURE;
}

static int run(const struct invocation *invocation)
{
    if (invocation_value(invocation, "shell") != NULL &&
        invocation_value(invocation, "strict") != NULL) {
        return invocation_reject(invocation, "--shell and --strict are opposites; give only one");
    }
    /* An install would stall on a question that the user, at this terminal, cannot answer. */
    access_questions_disable();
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
        "the project's packages inside the sandbox, and prints the settings for a client.\n"
        "--shell and --strict also change the rules of a project that is already set up.",
    .options = {(const struct command_option[]){
        PROJECT_OPTION_CWD,
        {"shell", NULL, "allow bash lines, any program and dotfiles (recommended)", false},
        {"strict", NULL, "allow only a few commands, read-only git and source files", false},
        {"no-install", NULL, "make no environment, and fetch nothing", false},
        {"yes", NULL, "accept every offer without asking, except that of a shell", false},
        {0},
    }},
    .run = run,
};
