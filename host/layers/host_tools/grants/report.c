#include "host/layers/host_tools/grants/report.h"

#include "host/base/json/value.h"
#include "host/base/text/columns.h"
#include "host/layers/events/events.h"
#include "runtime/base/log.h"

#include <string.h>

/* Its patterns and variables, one on each line. */
static void print_terms(const json_t *grant)
{
    static const char *const keys[] = {"allow", "deny", "pass_env", "caller_env"};
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        const json_t *const list = json_object_get(grant, keys[key]);
        for (size_t index = 0; json_is_string(json_array_get(list, index)); index++) {
            terminal_say(TONE_PLAIN, "  %s: %s %s", value_member(grant, "name", ""), keys[key],
                         json_string_value(json_array_get(list, index)));
        }
    }
}

void grants_print(const json_t *list)
{
    if (json_array_size(list) == 0) {
        terminal_say(TONE_PLAIN, "No host tool is granted to this project.");
        return;
    }
    struct table table = {0};
    table_head(&table, (const char *const[]){"TOOL", "SCOPE", "ASK", "TIMEOUT", "PROGRAM", NULL});
    for (size_t index = 0; index < json_array_size(list); index++) {
        const json_t *const grant = json_array_get(list, index);
        const double timeout_ms = json_number_value(json_object_get(grant, "timeout_ms"));
        table_add(&table,
                  (struct row){{
                      {value_member(grant, "name", ""), TONE_STRONG},
                      {value_member(grant, "scope", ""), TONE_PLAIN},
                      {json_is_true(json_object_get(grant, "ask")) ? "yes" : "no", TONE_PLAIN},
                      {table_format(&table, "%g s", timeout_ms / 1000), TONE_PLAIN},
                      {value_member(grant, "path", ""), TONE_PLAIN},
                  }});
    }
    table_print(&table);
    for (size_t index = 0; index < json_array_size(list); index++) {
        print_terms(json_array_get(list, index));
    }
}

static bool report(struct grant_change *change, const char *event, const char *verb,
                   const char *preposition)
{
    const bool done = change->problem == NULL;
    const size_t count = done ? json_array_size(change->grants) : 0;
    if (!done) {
        log_error("%s", change->problem);
    }
    for (size_t index = 0; index < count; index++) {
        const json_t *const grant = json_array_get(change->grants, index);
        const char *const project = value_member(grant, "project", "");
        terminal_say(TONE_PLAIN, "%s %s (%s) %s %s.", verb, value_member(grant, "name", ""),
                     value_member(grant, "path", ""), preposition,
                     project[0] != '\0' ? project : "every project");
        if (strcmp(event, "grant_added") == 0) {
            print_terms(grant);
        }
    }
    for (size_t index = 0; index < change->servers.count; index++) {
        terminal_say(TONE_PLAIN, "In force now for %s.", change->servers.items[index]);
    }
    if (change->missed != 0) {
        log_warning("cannot tell every running server of the change: %s; it binds their next "
                    "commands all the same",
                    strerror(change->missed));
    } else if (count > 0 && change->servers.count == 0) {
        terminal_say(TONE_PLAIN, "No running server uses the project's grants yet.");
    }
    grant_change_record(change, event);
    events_flush();
    grant_change_free(change);
    return done;
}

bool grant_change_report_added(struct grant_change change)
{
    return report(&change, "grant_added", "Granted", "to");
}

bool grant_change_report_removed(struct grant_change change)
{
    return report(&change, "grant_removed", "Removed", "from");
}
