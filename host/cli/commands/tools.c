#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/report.h"
#include "host/layers/host_tools/shim/shim.h"
#include "host/layers/project/kind.h"
#include "host/layers/project/rules.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

/* The invocation's project, with the settings loaded, or NULL after logging. */
static char *open_project(const struct invocation *invocation)
{
    if (shim_socket_path() != NULL) {
        log_error("only the user changes grants, on the host; from here, use `sonbal tools request "
                  "NAME --reason TEXT`");
        return NULL;
    }
    const char *const fault = settings_load();
    if (fault != NULL) {
        log_error("%s", fault);
        return NULL;
    }
    return project_locate(invocation, PROJECT_HERE_OR_ABOVE);
}

static char *pin(const char *wanted, const char *root, struct grant *grant)
{
    grant->name = memory_copy_text(path_last_name(wanted));
    char *problem = grant_check(grant);
    if (problem == NULL && grant->project != NULL && path_beneath(root, folders()->home) != NULL) {
        problem = text_format("%s holds your home, and so is no project; run this in a project, or "
                              "add --global",
                              root);
    } else if (problem == NULL && strchr(wanted, '/') != NULL) {
        grant->path = folders_resolve(wanted);
        problem = program_check(grant->path, root);
    } else if (problem == NULL) {
        grant->path = program_find(wanted, root, &problem);
    }
    return problem;
}

/* Asking stays until `tools rm`, as denials do. */
static bool store(struct grant *grant, const char *root)
{
    struct grants earlier = {0};
    /* No project is "/", so only a global grant is in force there. */
    free(grants_in_force(grant->project != NULL ? root : "/", grant->name, &earlier));
    const bool inherits = earlier.count > 0 && grant_asks(&earlier.items[0]) && !grant_asks(grant);
    grant->ask = grant->ask || inherits;
    const bool added = grant_change_report_added(grants_add(grant));
    if (added && inherits) {
        terminal_say(TONE_PLAIN,
                     "Every call asks, since the %s grant had --ask or --allow. That "
                     "stays until `sonbal tools rm`.",
                     grant_scope_name(earlier.items[0].scope));
    }
    grants_free(&earlier);
    return added;
}

static int add(const struct invocation *invocation)
{
    const char *timeout = invocation_value(invocation, "timeout-ms");
    uint64_t timeout_ms = GRANT_TIMEOUT_MS;
    if (timeout != NULL && (!text_read_number(&timeout, &timeout_ms) || *timeout != '\0' ||
                            timeout_ms == 0 || timeout_ms > GRANT_TIMEOUT_MS_MAX)) {
        return invocation_reject(invocation, "--timeout-ms takes a number from 1 to %d",
                                 GRANT_TIMEOUT_MS_MAX);
    }
    char *const root = open_project(invocation);
    if (root == NULL) {
        return EXIT_FAILURE;
    }
    const bool global = invocation_value(invocation, "global") != NULL;
    struct grant grant = {
        .scope = global ? GRANT_GLOBAL : GRANT_PROJECT,
        .project = global ? NULL : memory_copy_text(root),
        .timeout_ms = (int64_t)timeout_ms,
        .ask = invocation_value(invocation, "ask") != NULL,
    };
    invocation_values(invocation, "allow", &grant.allow);
    invocation_values(invocation, "deny", &grant.deny);
    invocation_values(invocation, "pass-env", &grant.pass_env);
    invocation_values(invocation, "caller-env", &grant.caller_env);
    const bool may_have_rules = global || kind_has_file(root, RULES_FILE);
    const bool added =
        project_check(pin(invocation->operands.items[0], root, &grant)) && store(&grant, root);
    if (added) {
        terminal_say(TONE_WARNING,
                     "It runs outside the sandbox, as you, on files that the agent wrote.");
        terminal_say(TONE_PLAIN, "%s",
                     may_have_rules
                         ? "Without a shell, a client can start it directly only if "
                           "commands.allowed in " RULES_FILE " has it."
                         : "A grant binds only sandboxed commands and a relay. If the sandbox is "
                           "not on here, run `sonbal init`.");
    }
    grant_free(&grant);
    free(root);
    return added ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const char *how_to_remove(enum grant_scope scope)
{
    return scope == GRANT_PROJECT  ? "run `sonbal tools rm` without --global"
           : scope == GRANT_GLOBAL ? "run `sonbal tools rm` with --global"
                                   : "set \"host_tools\": {\"gh\": false} in sonbal.json";
}

static int remove_grant(const struct invocation *invocation)
{
    char *const root = open_project(invocation);
    if (root == NULL) {
        return EXIT_FAILURE;
    }
    const char *const name = path_last_name(invocation->operands.items[0]);
    const bool global = invocation_value(invocation, "global") != NULL;
    const struct grant_change change = grants_remove(global ? NULL : root, name);
    const bool found = json_array_size(change.grants) > 0;
    const bool stored = grant_change_report_removed(change);
    struct grants left = {0};
    free(grants_in_force(root, name, &left));
    if (stored && !found && left.count > 0) {
        log_error("nothing was removed, since the grant of %s here is a %s one; %s", name,
                  grant_scope_name(left.items[0].scope), how_to_remove(left.items[0].scope));
    } else if (stored && left.count > 0) {
        log_warning("%s still has a %s grant here; to remove that, %s", name,
                    grant_scope_name(left.items[0].scope), how_to_remove(left.items[0].scope));
    } else if (stored && !found) {
        log_error("%s is not granted to %s; `sonbal tools list` shows what is", name,
                  global ? "every project" : root);
    }
    grants_free(&left);
    free(root);
    return stored && found ? EXIT_SUCCESS : EXIT_FAILURE;
}

static json_t *list_through_relay(void)
{
    struct buffer text = {0};
    const int status = shim_converse(FRAME_LIST, (const char *[]){NULL}, &text);
    json_t *const list = status == 0 ? json_loadb(buffer_text(&text), text.length, 0, NULL) : NULL;
    buffer_free(&text);
    return list;
}

static json_t *list_here(const struct invocation *invocation)
{
    char *const root = open_project(invocation);
    struct grants grants = {0};
    const bool read = root != NULL && project_check(grants_in_force(root, NULL, &grants));
    json_t *const list = read ? grants_to_json(&grants) : NULL;
    grants_free(&grants);
    free(root);
    return list;
}

static int list(const struct invocation *invocation)
{
    json_t *const grants =
        shim_socket_path() != NULL ? list_through_relay() : list_here(invocation);
    if (grants == NULL) {
        return EXIT_FAILURE;
    }
    if (invocation_value(invocation, "json") != NULL) {
        project_print_json(grants);
    } else {
        grants_print(grants);
        json_decref(grants);
    }
    return EXIT_SUCCESS;
}

static int request(const struct invocation *invocation)
{
    const char *const reason = invocation_value(invocation, "reason");
    if (reason == NULL) {
        return invocation_reject(invocation, "tools request needs --reason, which the user reads");
    }
    if (shim_socket_path() == NULL) {
        log_error("this asks from inside a sandbox or through a relay; on the host, use `sonbal "
                  "tools add`");
        return EXIT_FAILURE;
    }
    return shim_converse(FRAME_REQUEST,
                         (const char *[]){invocation->operands.items[0], reason, NULL}, NULL);
}

const struct command command_tools_add = {
    .name = "tools add",
    .operands = "NAME|PATH",
    .summary = "let sandboxed commands run a program of the host",
    .details =
        "The program runs outside the sandbox with your login, and only its output comes\n"
        "back. Patterns are POSIX extended expressions over the arguments joined by spaces.\n"
        "A --deny also matches with the flags before and between the words left out.",
    .options = {(const struct command_option[]){
        PROJECT_OPTION_CWD,
        {"global", NULL, "grant it to every project", false},
        {"allow", "RE", "run calls that match, and ask about all others", true},
        {"deny", "RE", "refuse calls that match, until `tools rm`", true},
        {"ask", NULL, "ask about each call that no --allow matches", false},
        {"timeout-ms", "N", "end a call after N ms, not 120000", false},
        {"pass-env", "VAR", "give it this variable of the server's, and mask the value", true},
        {"caller-env", "VAR", "let callers set this variable, or PREFIX*", true},
        {0},
    }},
    .least_operands = 1,
    .most_operands = 1,
    .run = add,
};

const struct command command_tools_rm = {
    .name = "tools rm",
    .operands = "NAME|PATH",
    .summary = "take a grant back",
    .options = {(const struct command_option[]){
        PROJECT_OPTION_CWD,
        {"global", NULL, "remove the grant for every project", false},
        {0},
    }},
    .least_operands = 1,
    .most_operands = 1,
    .run = remove_grant,
};

const struct command command_tools_list = {
    .name = "tools list",
    .summary = "show the host tools that a project is granted",
    .options = {project_report_options},
    .run = list,
};

const struct command command_tools_request = {
    .name = "tools request",
    .operands = "NAME",
    .summary = "from inside the sandbox, ask the user for a host tool",
    .details = "It waits for the answer. The exit status is 0 once the tool is granted, else 126.",
    .options = {(const struct command_option[]){
        {"reason", "TEXT", "why it is needed, for the user to read", false},
        {"cwd", "DIR", "has no effect: a request is for the caller's own project", false},
        {0},
    }},
    .least_operands = 1,
    .most_operands = 1,
    .run = request,
};
