#include "host/cli/commands/open_report.h"

#include "host/base/json/value.h"
#include "host/layers/approvals/approval_store.h"

static const char *const labels[ACCESS_KIND_COUNT] = {
    [ACCESS_HOST] = "Open hosts",
    [ACCESS_READ] = "Open to read",
    [ACCESS_WRITE] = "Open to write",
    [ACCESS_PORT] = "Published ports",
};

/* Takes the reference to `value`. */
static void add(json_t *open, const char *kind, json_t *value, bool is_answer)
{
    json_array_append_new(open, json_pack("{s:s,s:o,s:b}", "kind", kind, "value", value,
                                          "until_server_ends", is_answer));
}

static void add_rules(json_t *open, json_t *asking, const struct policy *policy)
{
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        for (enum access_kind kind = ACCESS_HOST; kind <= ACCESS_WRITE; kind++) {
            if (rule->allow && rule->capability == access_capability(kind)) {
                add(open, access_kind_names[kind], value_of_text(rule->match), false);
            }
        }
        if (rule->asks) {
            json_array_append_new(asking, value_of_text(rule->match));
        }
    }
    for (size_t index = 0; index < policy->published.count; index++) {
        add(open, access_kind_names[ACCESS_PORT],
            json_sprintf("%u", policy->published.items[index]), false);
    }
}

void open_report_describe(json_t *status, const char *root, const struct policy *policy)
{
    json_t *const open = json_array();
    json_t *const asking = json_array();
    if (policy != NULL) {
        add_rules(open, asking, policy);
    }
    json_t *const granted = approval_store_list_granted();
    for (size_t index = 0; index < json_array_size(granted); index++) {
        const json_t *const question = json_array_get(granted, index);
        if (value_member_is(question, "project", root)) {
            add(open, value_member(question, "kind", ""),
                json_string(value_member(question, "access", "")), true);
        }
    }
    json_decref(granted);
    json_object_update_new(
        status, json_pack("{s:o,s:o,s:s}", "open", open, "hosts_that_ask", asking, "unlisted_hosts",
                          policy != NULL && policy->asks_unlisted ? "ask" : "deny"));
}

/* Only the first row of a list has its label. */
static void add_row(struct table *table, const char **label, const char *text)
{
    table_add(table, (struct row){{{*label, TONE_STRONG}, {text, TONE_PLAIN}}});
    *label = "";
}

void open_report_add_rows(struct table *table, const json_t *status)
{
    const json_t *const open = json_object_get(status, "open");
    for (size_t kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
        const char *label = labels[kind];
        for (size_t index = 0; index < json_array_size(open); index++) {
            const json_t *const item = json_array_get(open, index);
            const bool is_answer = json_is_true(json_object_get(item, "until_server_ends"));
            if (value_member_is(item, "kind", access_kind_names[kind])) {
                add_row(table, &label,
                        table_format(table, "%s%s", value_member(item, "value", ""),
                                     is_answer ? " (until its server ends)" : ""));
            }
        }
    }
    const json_t *const asking = json_object_get(status, "hosts_that_ask");
    const char *label = "Hosts that ask";
    for (size_t index = 0; index < json_array_size(asking); index++) {
        add_row(table, &label, json_string_value(json_array_get(asking, index)));
    }
    if (value_member_is(status, "unlisted_hosts", "ask")) {
        add_row(table, &label, "any that no rule names");
    }
}

bool open_report_revoke(const char *root, const struct access *access)
{
    json_t *const granted = approval_store_list_granted();
    bool revoked = false;
    for (size_t index = 0; index < json_array_size(granted); index++) {
        const json_t *const question = json_array_get(granted, index);
        if ((root == NULL || value_member_is(question, "project", root)) &&
            value_member_is(question, "kind", access_kind_names[access->kind]) &&
            value_member_is(question, "access", access->value)) {
            revoked = approval_store_revoke(value_member(question, "id", "")) || revoked;
        }
    }
    json_decref(granted);
    return revoked;
}
