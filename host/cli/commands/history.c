/* `sonbal history`, `sonbal diff` and `sonbal undo`. sonbal-history does their work. */
#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/cli/arguments/project.h"
#include "host/core/server/core.h"
#include "host/layers/history/helper.h"
#include "host/layers/history/project.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

#define OPTION_SINCE                                                                               \
    {                                                                                              \
        "since", "STEP", "that step and all later ones together, your own included", false         \
    }

/* Spells a path as the store does. It starts at the working folder, or at the root if that lies
 * outside the project. Nothing is resolved, since it may be a link or gone. Gives NULL if it leads
 * outside. */
static char *path_in_project(const char *root, const char *given)
{
    const bool is_inside = path_beneath(root, folders()->working) != NULL;
    struct buffer tidy = {0};
    project_append_tidied(&tidy, given[0] == '/' ? "" : is_inside ? folders()->working : root);
    project_append_tidied(&tidy, given);
    const char *const rest = path_beneath(root, buffer_text(&tidy));
    char *const path = rest == NULL ? NULL : memory_copy_text(strcmp(rest, ".") == 0 ? "" : rest);
    buffer_free(&tidy);
    return path;
}

/* Adds the step and the paths to the request. Returns the exit status. */
static int read_operands(const struct invocation *invocation, const char *root, json_t *request)
{
    const struct strings *const operands = &invocation->operands;
    const size_t first_path = operands->count - invocation->operands_after_dashes;
    const char *const since = invocation_value(invocation, "since");
    if (first_path > (since != NULL ? 0 : 1)) {
        return invocation_reject(invocation,
                                 "\"%s\" was not expected; name one step, and put -- "
                                 "before any paths",
                                 operands->items[first_path - 1]);
    }
    const char *const step = first_path > 0 ? operands->items[0] : since;
    const char *rest = step;
    uint64_t number = 0;
    if (step != NULL &&
        (!text_read_number(&rest, &number) || *rest != '\0' || number == 0 || number > INT32_MAX)) {
        return invocation_reject(invocation,
                                 "\"%s\" is not a step; give a number that `sonbal "
                                 "history` lists, and put -- before any paths",
                                 step);
    }
    json_t *const paths = json_array();
    json_object_update_new(request, json_pack("{s:I,s:b,s:o}", "step", (json_int_t)number, "since",
                                              since != NULL, "paths", paths));
    for (size_t index = first_path; index < operands->count; index++) {
        const char *const given = operands->items[index];
        char *const path = given[0] != '\0' ? path_in_project(root, given) : NULL;
        if (path == NULL) {
            return invocation_reject(invocation, "\"%s\" is not in the project %s", given, root);
        }
        json_array_append_new(paths, project_encode(path));
        free(path);
    }
    return EXIT_SUCCESS;
}

/* The policy says what must stay out of the history, so nothing is recorded without it. */
static bool open_project(const char *root, const char *action)
{
    char *const store = project_store(root);
    const bool has_history = !io_is_missing(store);
    free(store);
    const bool needs_steps = strcmp(action, "diff") == 0 || strcmp(action, "undo") == 0;
    if (!project_check(core_open())) {
        return false;
    }
    if (!has_history && (needs_steps || !path_has_entry(root, PROJECT_FOLDER))) {
        log_error("%s has no history; %s", root,
                  settings()->history.enabled
                      ? "`sonbal run` keeps one for a project that `sonbal init` has set up"
                      : "sonbal.json turns it off with history.enabled");
        return false;
    }
    if (!has_history || strcmp(action, "clear") == 0) {
        return true;
    }
    const struct sandbox_status sandbox = sandbox_inspect(root);
    if (sandbox.policy == NULL) {
        log_error("%s", sandbox.problem);
    }
    return sandbox.policy != NULL;
}

static int run_action(const struct invocation *invocation, const char *action)
{
    char *const root = project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    json_t *const request =
        json_pack("{s:b,s:b,s:b}", "json", invocation_value(invocation, "json") != NULL, "dry_run",
                  invocation_value(invocation, "dry-run") != NULL, "force",
                  invocation_value(invocation, "force") != NULL);
    int status = root != NULL ? read_operands(invocation, root, request) : EXIT_FAILURE;
    if (status == EXIT_SUCCESS) {
        status = open_project(root, action) ? helper_run(root, action, json_incref(request))
                                            : EXIT_FAILURE;
        core_close();
    }
    json_decref(request);
    free(root);
    return status;
}

static int run_history(const struct invocation *invocation)
{
    return run_action(invocation,
                      invocation_value(invocation, "clear") != NULL ? "clear" : "history");
}

static int run_diff(const struct invocation *invocation)
{
    return run_action(invocation, "diff");
}

static int run_undo(const struct invocation *invocation)
{
    return run_action(invocation, "undo");
}

const struct command command_history = {
    .name = "history",
    .summary = "list the steps in which a project's files changed, newest last",
    .details = "Under `sonbal run`, each call or job that changes files is a step. What changed\n"
               "between calls is a step of its own, marked outside.",
    .options = {project_report_options,
                (const struct command_option[]){
                    {"clear", NULL, "delete every step and every saved content", false},
                    {0},
                }},
    .run = run_history,
};

const struct command command_diff = {
    .name = "diff",
    .operands = "[STEP] [-- PATH...]",
    .summary = "show what a step changed, as a patch",
    .details =
        "Without a step, it shows the latest one that a client caused. `git apply` takes the\n"
        "output.",
    .options = {(const struct command_option[]){PROJECT_OPTION_CWD, OPTION_SINCE, {0}}},
    .most_operands = SIZE_MAX,
    .run = run_diff,
};

const struct command command_undo = {
    .name = "undo",
    .operands = "[STEP] [-- PATH...]",
    .summary = "put back the files that a step changed",
    .details =
        "Without a step, it takes the latest one that a client caused. If one of the step's\n"
        "paths has changed since, it changes nothing. An undo is itself a step, and can be\n"
        "undone. Run it again to finish one that was interrupted.",
    .options = {project_report_options,
                (const struct command_option[]){
                    OPTION_SINCE,
                    {"dry-run", NULL, "only list what it would do", false},
                    {"force", NULL, "also put back paths that have changed since", false},
                    {0},
                }},
    .most_operands = SIZE_MAX,
    .run = run_undo,
};
