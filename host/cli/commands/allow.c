#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/cli/commands/allow_git.h"
#include "host/cli/commands/open_report.h"
#include "host/core/server/core.h"
#include "host/layers/control/control.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/shim/shim.h"
#include "host/layers/project/kind.h"
#include "host/layers/project/rules.h"
#include "host/layers/sandbox/access_edit.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/sandbox/sensitive.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

/* What one `sonbal allow` is to do. */
struct order {
    const struct invocation *invocation;
    const char *value; /* The operand, or the option's value. */
    const char *root;  /* The project, or NULL with --global. */
    bool removes;
    enum access_kind kind;
};

/* The policy that the order concerns, valid until the loop next runs. Gives NULL after logging. */
static const struct policy *find_policy(const struct order *order)
{
    const struct sandbox_status status = sandbox_inspect(order->root != NULL ? order->root : "/");
    if (status.policy == NULL) {
        log_error("%s", status.problem);
    }
    return status.policy;
}

static const char *whose_commands(const struct order *order)
{
    return order->root != NULL ? order->root : "every project";
}

static bool edit(const struct order *order, const struct access *access, bool *changed)
{
    struct global_file file;
    char *problem = global_file_open(&file, true);
    if (problem == NULL) {
        problem = (order->removes ? access_edit_remove : access_edit_add)(&file.document, access,
                                                                          order->root, changed);
    }
    if (problem == NULL && *changed) {
        problem = global_file_save(&file);
    }
    if (problem == NULL && *changed) {
        terminal_say(TONE_PLAIN, "Wrote %s.", file.destination);
        if (file.document.found && strcmp(file.destination, file.document.path) != 0) {
            log_warning("that is a copy of %s, whose later changes it does not follow",
                        file.document.path);
        }
    }
    global_file_close(&file);
    return project_check(problem);
}

static void record(const struct order *order, const struct access *access)
{
    events_record(order->removes ? "access_removed" : "access_added", order->root,
                  json_pack("{s:s,s:o}", "kind", access_kind_names[access->kind], "access",
                            value_of_text(access->value)));
}

/* Whether a running server has the port open for a project that the order concerns. */
static bool is_published(const struct order *order, uint16_t port)
{
    json_t *const servers = json_array();
    bool found = false;
    control_query_all(folders()->state, servers);
    for (size_t server = 0; server < json_array_size(servers); server++) {
        size_t index = 0;
        const json_t *workspace = NULL;
        json_array_foreach (json_object_get(json_array_get(servers, server), "workspaces"), index,
                            workspace) {
            const json_t *const ports = json_object_get(workspace, "ports");
            for (size_t each = 0; each < json_array_size(ports); each++) {
                found |= json_integer_value(json_array_get(ports, each)) == port &&
                         (order->root == NULL || value_member_is(workspace, "root", order->root));
            }
        }
    }
    json_decref(servers);
    return found;
}

/* Returns false after logging that the port cannot be opened on the host. */
static bool check_port(const struct order *order, const struct access *access,
                       const struct policy *policy)
{
    char *const problem = access_try_port(access, policy);
    const bool is_free = problem == NULL || is_published(order, access->port);
    if (!is_free) {
        log_error("%s", problem);
    }
    free(problem);
    return is_free;
}

static void await_servers(void)
{
    const size_t late = control_reload_all(folders()->state);
    if (late > 0) {
        log_warning("%zu running server(s) did not confirm the change, which may reach their jobs "
                    "late; `sonbal status` lists the servers",
                    late);
    }
}

static bool add(const struct order *order, const struct access *access, const char *ability)
{
    const char *const root = order->root != NULL ? order->root : "/";
    const struct policy *const policy = find_policy(order);
    bool changed = false;
    if (policy == NULL || !project_check(access_check(access)) ||
        !project_check(access_judge(access, policy, root)) || !check_port(order, access, policy)) {
        return false;
    }
    const bool is_on = order->root == NULL || policy->enabled || kind_has_file(root, RULES_FILE);
    if (!edit(order, access, &changed)) {
        return false;
    }
    if (changed) {
        record(order, access);
    }
    terminal_say(TONE_GOOD, "Commands in %s can %s %s.", whose_commands(order),
                 changed ? "now" : "already", ability);
    if (access->real != NULL && io_is_missing(access->real)) {
        log_warning("%s does not exist, and a rule opens only what does; make it", access->real);
    }
    if (order->root == NULL && access->kind == ACCESS_PORT) {
        terminal_say(TONE_PLAIN, "A project that has ports of its own keeps to those.");
    }
    if (!is_on) {
        log_warning("the sandbox is off in %s, so no rule applies yet; `sonbal init` turns it on",
                    root);
    }
    return true;
}

static bool take_away(const struct order *order, const struct access *access, const char *ability)
{
    bool changed = false;
    if (!edit(order, access, &changed)) {
        return false;
    }
    changed = open_report_revoke(order->root, access) || changed;
    if (changed) {
        record(order, access);
    }
    const struct policy *const policy = find_policy(order);
    const bool stays =
        policy != NULL && access_is_open(access, policy, order->root != NULL ? order->root : "/");
    const char *const others = "a wider rule, the network mode or the general settings, which "
                               "--global changes; `sonbal rules` shows each rule's place";
    if (!changed) {
        log_error("no rule for %s names %s; %s%s", whose_commands(order), access->value,
                  stays ? "it is open through " : "`sonbal status` lists what is open",
                  stays ? others : "");
    } else if (stays) {
        log_warning("the rule is gone, but %s is still open through %s", access->value, others);
    } else if (order->root == NULL) {
        terminal_say(TONE_PLAIN,
                     "Commands can no longer %s, unless their project's own entry allows it.",
                     ability);
    } else {
        terminal_say(TONE_PLAIN, "Commands in %s can no longer %s.", whose_commands(order),
                     ability);
    }
    return changed;
}

static bool change_access(const struct order *order)
{
    struct access access;
    bool done = project_check(access_parse(&access, order->kind, order->value, folders()->working));
    if (done) {
        char *const ability = access_describe(&access);
        done = (order->removes ? take_away : add)(order, &access, ability);
        free(ability);
    }
    if (done) {
        await_servers();
    }
    access_free(&access);
    return done;
}

static bool change_git(const struct order *order)
{
    struct git_order git = {order->root,
                            find_policy(order),
                            invocation_value(order->invocation, "git"),
                            {0},
                            order->removes};
    invocation_values(order->invocation, "push", &git.branches);
    const bool done = git.policy != NULL && allow_git(&git);
    strings_free(&git.branches);
    return done;
}

/* What can be allowed. One command names exactly one of these. */
static const struct subject {
    const char *option; /* NULL for the operand. */
    /* With the core open. Returns false after logging. */
    bool (*change)(const struct order *order);
    enum access_kind kind; /* For change_access. */
} subjects[] = {
    {NULL, change_access, ACCESS_HOST},      {"read", change_access, ACCESS_READ},
    {"write", change_access, ACCESS_WRITE},  {"port", change_access, ACCESS_PORT},
    {.option = "git", .change = change_git}, {.option = "sign", .change = change_git},
};

static const char *value_of(const struct invocation *invocation, const struct subject *subject)
{
    return subject->option != NULL           ? invocation_value(invocation, subject->option)
           : invocation->operands.count == 1 ? invocation->operands.items[0]
                                             : NULL;
}

static bool check_root(const struct order *order)
{
    char *const problem =
        order->root != NULL && !order->removes ? sensitive_check_root(order->root) : NULL;
    const bool fine = problem == NULL;
    if (!fine) {
        log_error("%s with --cwd, or add --global", problem);
    }
    free(problem);
    return fine;
}

static int run(const struct invocation *invocation)
{
    const struct subject *subject = NULL;
    size_t named = 0;
    for (size_t index = 0; index < COUNT_OF(subjects); index++) {
        if (value_of(invocation, &subjects[index]) != NULL) {
            subject = &subjects[index];
            named++;
        }
    }
    if (named != 1) {
        return invocation_reject(invocation, "name exactly one thing to allow, such as a host, "
                                             "--read PATH, --write PATH or --port N");
    }
    const char *const operand = subject->option == NULL ? value_of(invocation, subject) : "";
    if (operand[0] != '\0' && operand[strspn(operand, "0123456789")] == '\0') {
        return invocation_reject(invocation, "a number is no host; write --port N to publish a "
                                             "port, or localhost:N to reach one on this machine");
    }
    if (strspn(operand, "/~") > 0 || text_starts_with(operand, "./") ||
        text_starts_with(operand, "../")) {
        return invocation_reject(invocation,
                                 "a path is no host; write --read or --write before it");
    }
    const bool global = invocation_value(invocation, "global") != NULL;
    if (invocation_value(invocation, "git") != NULL
            ? global
            : invocation_value(invocation, "push") != NULL) {
        return invocation_reject(invocation, "--push goes with --git, which is for one project and "
                                             "takes no --global");
    }
    if (shim_socket_path() != NULL) {
        log_error("only the user widens access, on the host; from here, use the request_access "
                  "tool, or ask the user to run this");
        return EXIT_FAILURE;
    }
    char *const root = global ? NULL : project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    const struct order order = {invocation, value_of(invocation, subject), root,
                                invocation_value(invocation, "remove") != NULL, subject->kind};
    const bool done = (global || root != NULL) && project_check(core_open()) &&
                      check_root(&order) && subject->change(&order);
    core_close();
    free(root);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_allow = {
    .name = "allow",
    .operands = "[HOST]",
    .summary = "open a host, a path, a port or a git remote to a project's commands",
    .details =
        "HOST is a name, *.SUFFIX or an address, with an optional :PORT; without one, it means\n"
        "ports 80 and 443. The rule goes in your own sandbox.json, and running servers follow\n"
        "it at once. `sonbal status` lists what is open.",
    .options = {(const struct command_option[]){
        {"read", "PATH", "let commands read this file or folder", false},
        {"write", "PATH", "let commands read and write it", false},
        {"port", "N", "publish the sandbox's port N on this machine's 127.0.0.1", false},
        {"git", "REMOTE", "let git fetch from and push to this remote, with your login", false},
        {"push", "PATTERN", "with --git: branches that are pushed without a question", true},
        {"sign", NULL, "have the host sign commits and tags with your key", false},
        {"remove", NULL, "take that away again", false},
        {"global", NULL, "for every project, and not this one alone", false},
        PROJECT_OPTION_CWD,
        {0},
    }},
    .most_operands = 1,
    .run = run,
};
