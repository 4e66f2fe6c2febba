#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/columns.h"
#include "host/cli/arguments/project.h"
#include "host/core/server/core.h"
#include "host/layers/project/rules.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VALUE_WIDTH = 48 };

/* Takes the reference to `value`. A rule with no source is Sonbal's default. */
static void add_rule(json_t *list, const char *section, const char *name, json_t *value,
                     const char *source)
{
    json_array_append_new(
        list, json_pack("{s:o,s:o,s:o}", "rule", json_sprintf("%s.%s", section, name), "value",
                        value, "source", value_of_text(source != NULL ? source : "default")));
}

static void add_built_in(json_t *list, const char *name, const char *const *patterns)
{
    struct strings texts = {0};
    strings_add_all(&texts, patterns);
    add_rule(list, "files", name, value_of_texts(&texts), "built in");
    strings_free(&texts);
}

static void add_project_rules(json_t *list, const struct rules *rules)
{
    add_rule(list, rules_shell_key.section, rules_shell_key.name, json_boolean(rules->has_shell),
             rules->shell_source);
    for (size_t index = 0; index < RULES_LIST_COUNT; index++) {
        const struct rules_key *const key = &rules_list_keys[index];
        if (rules->has_shell && (index == RULES_ALLOWED || index == RULES_BLOCKED_ARGS)) {
            add_rule(list, key->section, key->name,
                     index == RULES_ALLOWED ? json_pack("[s]", "*") : json_array(),
                     rules->shell_source);
        } else {
            add_rule(list, key->section, key->name, value_of_texts(&rules->lists[index]),
                     rules->list_sources[index]);
        }
    }
    add_built_in(list, "never_opened", secret_whole_patterns);
    add_built_in(list, "opened_without_logins", secret_lines_patterns);
    add_rule(list, "files", "never_written", json_pack("[ss]", ".git/", ".sonbal/"), "built in");
    for (size_t index = 0; index < RULES_LIMIT_COUNT; index++) {
        add_rule(list, rules_limit_keys[index].section, rules_limit_keys[index].name,
                 json_integer(rules->limits[index]), rules->limit_sources[index]);
    }
    const struct size_limits *const job = &rules->job_limits;
    if (job->memory_bytes > 0 || job->memory_percent > 0) {
        add_rule(list, "limits", "memory",
                 job->memory_bytes > 0 ? json_integer((json_int_t)job->memory_bytes)
                                       : json_sprintf("%d%%", (int)job->memory_percent),
                 rules->job_limits_source);
    }
    if (job->processes > 0) {
        add_rule(list, "limits", "processes", json_integer((json_int_t)job->processes),
                 rules->job_limits_source);
    }
}

static void add_sandbox_rules(json_t *list, const struct policy *policy)
{
    add_rule(list, "sandbox", "networkAccess", json_string(network_access_names[policy->network]),
             policy->network_source);
    if (policy->unlisted_source != NULL) {
        add_rule(list, "sandbox", "unlistedHosts",
                 json_string(policy->asks_unlisted ? "ask" : "deny"), policy->unlisted_source);
    }
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        add_rule(list, capability_names[rule->capability], policy_rule_effect(rule),
                 value_of_text(rule->match), rule->source);
        for (size_t each = 0; each < rule->exceptions.count; each++) {
            add_rule(list, capability_names[rule->capability], "except",
                     value_of_text(rule->exceptions.items[each]), rule->source);
        }
    }
    if (policy->shown_secrets.count > 0) {
        char *const source = folders_config_file("sandbox");
        add_rule(list, "secrets", "show", value_of_texts(&policy->shown_secrets), source);
        free(source);
    }
    json_t *const ports = json_array();
    for (size_t index = 0; index < policy->published.count; index++) {
        json_array_append_new(ports, json_integer(policy->published.items[index]));
    }
    if (policy->published.count > 0) {
        char *const source = folders_config_file("sandbox");
        add_rule(list, "sandbox", "publishPorts", json_incref(ports), source);
        free(source);
    }
    json_decref(ports);
}

static const char *shorten(const char *root, const char *text)
{
    const char *const rest = text[0] == '/' ? path_beneath(root, text) : NULL;
    return rest != NULL ? rest : text;
}

static const char *show_item(struct table *table, const char *root, const json_t *item)
{
    if (json_is_boolean(item)) {
        return json_is_true(item) ? "true" : "false";
    }
    return json_is_string(item) ? shorten(root, json_string_value(item))
                                : table_format(table, "%lld", (long long)json_integer_value(item));
}

static enum tone tone_of(const char *name)
{
    return strstr(name, "allow") != NULL  ? TONE_GOOD
           : strstr(name, "warn") != NULL ? TONE_WARNING
           : strstr(name, "deny") != NULL || strstr(name, "blocked") != NULL ||
                   strstr(name, "never") != NULL
               ? TONE_BAD
               : TONE_PLAIN;
}

/* A long list goes on over rows that have nothing else in them. */
static void add_rows(struct table *table, const char *root, const json_t *rule)
{
    const char *const name = value_member(rule, "rule", NULL);
    const char *const source = value_member(rule, "source", NULL);
    const json_t *const value = json_object_get(rule, "value");
    struct row row = {{{name, tone_of(name)}, {0}, {shorten(root, source), TONE_FAINT}}};
    struct buffer line = {0};
    if (!json_is_array(value)) {
        buffer_append_text(&line, show_item(table, root, value));
    } else if (json_array_size(value) == 0) {
        buffer_append_text(&line, strstr(name, "extensions") != NULL ? "(any)" : "(none)");
    }
    for (size_t index = 0; index < json_array_size(value); index++) {
        const char *const item = show_item(table, root, json_array_get(value, index));
        buffer_append_text(&line, index > 0 ? "," : "");
        if (index > 0 && line.length + strlen(item) > VALUE_WIDTH) {
            row.cells[1].text = buffer_text(&line);
            table_add(table, row);
            row = (struct row){0};
            buffer_free(&line);
        }
        buffer_printf(&line, "%s%s", line.length > 0 ? " " : "", item);
    }
    row.cells[1].text = buffer_text(&line);
    table_add(table, row);
    buffer_free(&line);
}

static void print_rules(const char *root, const json_t *list)
{
    struct table table = {0};
    terminal_say(TONE_STRONG, "Rules for %s", root);
    putchar('\n');
    table_head(&table, (const char *const[]){"RULE", "VALUE", "FROM", NULL});
    for (size_t index = 0; index < json_array_size(list); index++) {
        add_rows(&table, root, json_array_get(list, index));
    }
    table_print(&table);
}

static bool show(const char *root, bool as_json)
{
    char *problem = NULL;
    struct reload_file *const file = rules_open(root, &problem);
    if (file == NULL) {
        return project_check(problem);
    }
    sandbox_demand((struct sandbox_demands){.always = true});
    const struct sandbox_status sandbox = sandbox_inspect(root);
    if (sandbox.policy == NULL) {
        log_error("%s", sandbox.problem);
        reload_close(file);
        return false;
    }
    json_t *const list = json_array();
    add_project_rules(list, rules_in(file));
    add_sandbox_rules(list, sandbox.policy);
    if (as_json) {
        project_print_json(json_pack("{s:o,s:O,s:o}", "root", value_of_text(root), "rules", list,
                                     "warnings", value_of_texts(&sandbox.policy->warnings)));
    } else {
        print_rules(root, list);
    }
    json_decref(list);
    reload_close(file);
    return true;
}

static int run(const struct invocation *invocation)
{
    char *const root = project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    const bool shown = root != NULL && project_check(core_open()) &&
                       show(root, invocation_value(invocation, "json") != NULL);
    core_close();
    free(root);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_rules = {
    .name = "rules",
    .summary = "show a project's rules, and the file that each comes from",
    .options = {project_report_options},
    .run = run,
};
