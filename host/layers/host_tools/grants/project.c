#include "host/layers/host_tools/grants/project.h"

#include "host/base/text/quote.h"
#include "host/base/text/terminal.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/report.h"
#include "host/layers/host_tools/grants/variables.h"
#include "runtime/base/log.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REQUESTS_MAX = 64 };

/* Patterns are compiled only once the user has seen them, since a stranger's can take any time. */
static bool read_request(struct document *rules, const json_t *list, size_t index,
                         struct grant *grant)
{
    static const char *const keys[] = {"name", "allow", "deny", "callerEnv", "timeoutMs", NULL};
    const struct place place = {list, NULL, index};
    json_t *const item = json_array_get(list, index);
    const char *name = json_string_value(item);
    *grant = (struct grant){.timeout_ms = GRANT_TIMEOUT_MS};
    if (!document_check_keys(rules, item, keys) || !document_text(rules, item, "name", &name) ||
        !document_texts(rules, item, "allow", &grant->allow) ||
        !document_texts(rules, item, "deny", &grant->deny) ||
        !document_texts(rules, item, "callerEnv", &grant->caller_env) ||
        !document_integer(rules, item, "timeoutMs", 1, GRANT_TIMEOUT_MS_MAX, &grant->timeout_ms)) {
        return false;
    }
    if (name == NULL) {
        return document_reject(
            rules, place, "an item of \"tools\" has no name; write \"aws\" or {\"name\": \"aws\"}");
    }
    grant->name = memory_copy_text(name);
    char *problem = grant_check_name(name);
    for (size_t at = 0; problem == NULL && at < grant->caller_env.count; at++) {
        problem = variables_check_name(grant->caller_env.items[at]);
    }
    const bool valid = problem == NULL || document_reject(rules, place, "%s", problem);
    free(problem);
    return valid;
}

static bool read_requests(struct document *rules, struct grants *requests)
{
    json_t *list = NULL;
    bool valid = document_array(rules, rules->root, "tools", &list) &&
                 (json_array_size(list) <= REQUESTS_MAX ||
                  document_reject(rules, (struct place){rules->root, "tools", 0},
                                  "\"tools\" has over %d items; shorten it", REQUESTS_MAX));
    for (size_t index = 0; valid && index < json_array_size(list); index++) {
        struct grant grant;
        valid = read_request(rules, list, index, &grant) &&
                (grants_find(requests, grant.name) == NULL ||
                 document_reject(rules, (struct place){list, NULL, index},
                                 "%s is in \"tools\" twice; keep one", grant.name));
        if (valid) {
            grants_take(requests, &grant);
        }
        grant_free(&grant);
    }
    return valid;
}

bool grants_check_requests(struct document *rules)
{
    struct grants requests = {0};
    const bool valid = read_requests(rules, &requests);
    grants_free(&requests);
    return valid;
}

static void append_flags(struct buffer *line, const char *flag, const struct strings *values)
{
    for (size_t index = 0; index < values->count; index++) {
        buffer_printf(line, " %s ", flag);
        quote_for_shell(line, values->items[index]);
    }
}

/* As a command that a shell can be given. */
static void print_request(const struct grant *grant)
{
    struct buffer line = {0};
    append_flags(&line, "--allow", &grant->allow);
    append_flags(&line, "--deny", &grant->deny);
    append_flags(&line, "--caller-env", &grant->caller_env);
    if (grant->timeout_ms != GRANT_TIMEOUT_MS) {
        buffer_printf(&line, " --timeout-ms %" PRId64, grant->timeout_ms);
    }
    terminal_say(TONE_PLAIN, "  sonbal tools add %s%s", grant->name, buffer_text(&line));
    buffer_free(&line);
}

/* What is granted already stays as it is, so a project cannot loosen a grant of the user's. */
static void find_wanted(const char *root, struct grants *requests, const struct grants *granted,
                        struct grants *wanted)
{
    for (size_t index = 0; index < requests->count; index++) {
        struct grant *const grant = &requests->items[index];
        char *problem = NULL;
        if (grants_find(granted, grant->name) != NULL) {
            continue;
        }
        grant->path = program_find(grant->name, root, &problem);
        if (grant->path != NULL) {
            grant->project = memory_copy_text(root);
            grants_take(wanted, grant);
        } else {
            log_warning("the project asks for a host tool, but %s", problem);
        }
        free(problem);
    }
}

bool grants_offer_requests(const char *root, struct document *rules)
{
    struct grants requests = {0};
    struct grants granted = {0};
    struct grants wanted = {0};
    char *const problem = read_requests(rules, &requests) ? grants_in_force(root, NULL, &granted)
                                                          : memory_copy_text(rules->problem);
    bool done = problem == NULL;
    if (done) {
        find_wanted(root, &requests, &granted, &wanted);
    } else {
        log_error("%s", problem);
    }
    if (wanted.count > 0) {
        terminal_say(TONE_WARNING, "The project asks for host tools, which would run outside the "
                                   "sandbox, as you, on files that the agent wrote:");
    }
    for (size_t index = 0; index < wanted.count; index++) {
        print_request(&wanted.items[index]);
    }
    const bool agreed =
        wanted.count > 0 && terminal_is_attended() && terminal_confirm("Grant them?");
    for (size_t index = 0; agreed && index < wanted.count; index++) {
        done = grant_change_report_added(grants_add(&wanted.items[index])) && done;
    }
    if (wanted.count > 0 && !agreed) {
        terminal_say(TONE_PLAIN, "Nothing was granted. Each line above grants one.");
    }
    free(problem);
    grants_free(&requests);
    grants_free(&granted);
    grants_free(&wanted);
    return done;
}

static struct grants load(const char *root)
{
    struct grants grants = {0};
    char *const problem = grants_in_force(root, NULL, &grants);
    if (problem != NULL) {
        log_warning("%s", problem);
    }
    free(problem);
    return grants;
}

json_t *grants_describe(const char *root)
{
    struct grants grants = load(root);
    json_t *const list = grants_to_json(&grants);
    grants_free(&grants);
    return list;
}

void grants_print_summary(const char *root)
{
    struct grants grants = load(root);
    struct buffer names = {0};
    for (size_t index = 0; index < grants.count; index++) {
        buffer_printf(&names, "%s%s (%s)", index > 0 ? ", " : "", grants.items[index].name,
                      grant_scope_name(grants.items[index].scope));
    }
    terminal_say(TONE_PLAIN, "Host tools: %s", grants.count > 0 ? names.data : "none");
    const struct grant *const gh = grants_find(&grants, GH_NAME);
    if (gh != NULL && gh->scope == GRANT_BUILT_IN) {
        terminal_say(TONE_WARNING, "gh runs on the host with your login, so it is a way out of a "
                                   "blocked network.");
        terminal_say(TONE_PLAIN,
                     "To turn it off, set \"host_tools\": {\"gh\": false} in sonbal.json.");
    }
    buffer_free(&names);
    grants_free(&grants);
}

bool grants_forget(const char *root)
{
    return grant_change_report_removed(grants_remove(root, NULL));
}
