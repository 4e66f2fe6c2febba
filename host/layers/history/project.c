#include "host/layers/history/project.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/sandbox/sandbox_spec.h"

#include <stdlib.h>

char *project_store(const char *root)
{
    return folders_state_entry("history", root);
}

static json_t *rules_of_patterns(const struct strings *patterns)
{
    json_t *const rules = json_array();
    for (size_t index = 0; index < patterns->count; index++) {
        json_array_append_new(rules, json_pack("[o]", project_encode(patterns->items[index])));
    }
    return rules;
}

/* Exceptions come before the denial that they belong to. */
static json_t *rules_of_kind(const struct strings *mount_rules, enum mount_rule_kind kind)
{
    json_t *const rules = json_array();
    json_t *const exceptions = json_array();
    for (size_t index = 0; index < mount_rules->count; index++) {
        const char *const mount_rule = mount_rules->items[index];
        if (mount_rule[0] == MOUNT_RULE_EXCEPT) {
            json_array_append_new(exceptions, project_encode(mount_rule + 1));
            continue;
        }
        if (mount_rule[0] == (char)kind) {
            json_t *const rule = json_pack("[o]", project_encode(mount_rule + 1));
            json_array_extend(rule, exceptions);
            json_array_append_new(rules, rule);
        }
        json_array_clear(exceptions);
    }
    json_decref(exceptions);
    return rules;
}

json_t *project_describe(const char *root)
{
    const struct history_options *const options = &settings()->history;
    struct strings mount_rules = sandbox_mount_rules(root);
    char *const store = project_store(root);
    json_t *const project = json_pack(
        "{s:o,s:o,s:I,s:I,s:o,s:o,s:o,s:o,s:o}", "root", project_encode(root), "store",
        project_encode(store), "max_bytes", (json_int_t)options->max_bytes, "max_file_bytes",
        (json_int_t)options->max_file_bytes, "exclude", rules_of_patterns(&options->exclude),
        "include", rules_of_patterns(&options->include), "hidden",
        rules_of_kind(&mount_rules, MOUNT_RULE_DENY_READ), "read_only",
        rules_of_kind(&mount_rules, MOUNT_RULE_DENY_WRITE), "shown",
        rules_of_kind(&mount_rules, MOUNT_RULE_SHOW));
    char *const home = sandbox_home(root);
    char *const written = text_format("%s.written", home);
    json_object_set_new(project, "written", project_encode(written));
    free(written);
    free(home);
    free(store);
    strings_free(&mount_rules);
    return project;
}
