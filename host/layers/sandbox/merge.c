#include "host/layers/sandbox/merge.h"

#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

enum { WARNINGS_MAX = 64 };

static void warn(struct policy *policy, const char *format, ...) PRINTF_LIKE(2, 3);

static void warn(struct policy *policy, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT_ARGUMENTS(&text, format);
    if (policy->warnings.count < WARNINGS_MAX) {
        strings_add_once(&policy->warnings, text.data);
    }
    buffer_free(&text);
}

static void warn_looser(struct policy *policy, const char *source, const char *what)
{
    warn(policy,
         "%s: %s is ignored, because a project can only tighten the sandbox; put it in the global "
         "sandbox.json",
         source, what);
}

static void copy_warnings(struct policy *policy, const struct sandbox_file *file)
{
    for (size_t index = 0; index < file->warnings.count; index++) {
        warn(policy, "%s", file->warnings.items[index]);
    }
}

static char *make_absolute(const char *path, const char *base, const char *home)
{
    return path[0] == '/'   ? memory_copy_text(path)
           : path[0] == '~' ? text_format("%s%s", home, path + 1)
                            : text_format("%s/%s", base, path);
}

static void add_rule(struct policy *policy, struct policy_rule rule, const char *base,
                     const char *home)
{
    const struct strings exceptions = rule.exceptions;
    rule.match = rule.capability == CAPABILITY_NETWORK ? memory_copy_text(rule.match)
                                                       : make_absolute(rule.match, base, home);
    rule.exceptions = (struct strings){0};
    for (size_t index = 0; index < exceptions.count; index++) {
        strings_take(&rule.exceptions, make_absolute(exceptions.items[index], base, home));
    }
    policy_rules_add(&policy->rules, &rule);
    strings_free(&rule.exceptions);
    free(rule.match);
}

static void choose_network(struct policy *policy, const struct section *section)
{
    free(policy->network_source);
    policy->network = section->network;
    policy->network_source = memory_copy_text(section->network_source);
}

static char *folder_of_project(const struct sandbox_file *file)
{
    const size_t length = strlen(file->path) - strlen("/.sonbal/sandbox.json");
    return text_format("%.*s", (int)length, file->path);
}

static void add_project_rules(struct policy *policy, const struct sandbox_file *file,
                              const char *home)
{
    char *const base = folder_of_project(file);
    for (size_t index = 0; index < file->top.rules.count; index++) {
        const struct policy_rule *const rule = &file->top.rules.items[index];
        if (rule->allow) {
            warn_looser(policy, rule->source, "an allow rule");
        } else if (rule->asks) {
            warn_looser(policy, rule->source, "a rule that asks");
        } else if (!rule->is_starter) {
            /* The sandbox hides those by their names, and can then tell who wrote them. */
            add_rule(policy, *rule, base, home);
        }
    }
    free(base);
}

/* Only what lies in `base` is denied, so that these rules cannot close the rest of the root. */
static void add_inner_denials(struct policy *policy, const struct section *section,
                              const char *base, const char *home)
{
    for (size_t index = 0; index < section->rules.count; index++) {
        const struct policy_rule *const rule = &section->rules.items[index];
        char *const path = make_absolute(rule->match, base, home);
        char *const closed = text_format("%s/", path);
        if (rule->capability != CAPABILITY_NETWORK && !rule->allow && !rule->is_starter &&
            path_beneath(base, path) != NULL && strstr(closed, "/../") == NULL) {
            add_rule(policy, *rule, base, home);
        }
        free(closed);
        free(path);
    }
}

void policy_merge_inner(struct policy *policy, const struct sandbox_file *file, const char *home)
{
    char *const base = folder_of_project(file);
    add_inner_denials(policy, &file->top, base, home);
    free(base);
}

/* An earlier section's mode stands. */
static void add_section(struct policy *policy, const struct section *section,
                        const struct merge_input *input)
{
    if (policy->network_source == NULL && section->network_source != NULL) {
        choose_network(policy, section);
    }
    if (policy->unlisted_source == NULL && section->unlisted_source != NULL) {
        policy->asks_unlisted = section->asks_unlisted;
        policy->unlisted_source = memory_copy_text(section->unlisted_source);
    }
    if (policy->published.count == 0) {
        policy->published = section->published;
    }
    for (size_t index = 0; index < section->rules.count; index++) {
        add_rule(policy, section->rules.items[index],
                 section->root != NULL ? section->root : input->root, input->home);
    }
    for (size_t index = 0; index < section->shown_secrets.count; index++) {
        strings_take(&policy->shown_secrets,
                     make_absolute(section->shown_secrets.items[index],
                                   section->root != NULL ? section->root : input->root,
                                   input->home));
    }
}

static void add_global(struct policy *policy, const struct merge_input *input)
{
    const struct sandbox_file *const file = input->global;
    policy->enabled = file->enabled;
    policy->mcp_sandboxing = !file->mentions_mcp || file->mcp_sandboxing;
    policy->run_if_unavailable = file->run_if_unavailable;
    policy->bubblewrap = file->bubblewrap != NULL ? memory_copy_text(file->bubblewrap) : NULL;
    policy->upstream = upstream_copy(&file->upstream);
    copy_warnings(policy, file);
    for (size_t index = 0; index < file->workspace_count; index++) {
        if (file->workspaces[index].missing) {
            strings_add(&policy->missing_workspaces, file->workspaces[index].root);
        }
    }
    /* Entries for folders above the root count too, or a subfolder would shed their deny rules. */
    for (size_t length = strlen(input->root) + 1; length > 0; length--) {
        for (size_t index = 0; index < file->workspace_count; index++) {
            const struct section *const section = &file->workspaces[index];
            if (strlen(section->root) == length && path_beneath(section->root, input->root)) {
                add_section(policy, section, input);
            }
        }
    }
    add_section(policy, &file->top, input);
    for (size_t index = 0; strcmp(input->root, "/") != 0 && index < file->workspace_count;
         index++) {
        const struct section *const section = &file->workspaces[index];
        if (strcmp(section->root, input->root) != 0 && path_beneath(input->root, section->root)) {
            add_inner_denials(policy, section, section->root, input->home);
        }
    }
}

static void tighten(struct policy *policy, const struct sandbox_file *file)
{
    policy->enabled |= file->enabled;
    policy->mcp_sandboxing |= file->mcp_sandboxing;
    if (file->top.unlisted_source != NULL && !file->top.asks_unlisted) {
        free(policy->unlisted_source);
        policy->asks_unlisted = false;
        policy->unlisted_source = memory_copy_text(file->top.unlisted_source);
    }
    if (file->top.network_source != NULL && file->top.network < policy->network) {
        choose_network(policy, &file->top);
    }
}

static void warn_of_looser(struct policy *policy, const struct sandbox_file *file)
{
    const struct {
        bool present;
        const char *what;
    } settings[] = {
        {policy->enabled && !file->enabled, "\"enabled\": false"},
        {policy->mcp_sandboxing && file->mentions_mcp && !file->mcp_sandboxing,
         "\"mcpSandboxing\": false"},
        {file->top.asks_unlisted && !policy->asks_unlisted, "\"unlistedHosts\": \"ask\""},
        {file->run_if_unavailable, "\"ifUnavailable\""},
        {file->bubblewrap != NULL, "\"bubblewrap\""},
        {upstream_is_set(&file->upstream), "\"upstreamProxy\""},
        {file->upstream.bypasses.count > 0, "\"upstreamNoProxy\""},
        {file->top.published.count > 0, "\"publishPorts\""},
        {file->top.shown_secrets.count > 0, "\"secrets\""},
        {file->workspace_count > 0, "\"workspaces\""},
    };
    copy_warnings(policy, file);
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        if (settings[index].present) {
            warn_looser(policy, file->path, settings[index].what);
        }
    }
    if (file->top.network_source != NULL && file->top.network > policy->network) {
        warn_looser(policy, file->top.network_source, network_access_names[file->top.network]);
    }
}

struct policy policy_merge(const struct merge_input *input)
{
    struct policy policy = {.mcp_sandboxing = true, .network = NETWORK_BLOCKED};
    for (size_t index = 0; index < input->project_count; index++) {
        add_project_rules(&policy, input->projects[index], input->home);
    }
    if (input->global != NULL) {
        add_global(&policy, input);
    }
    for (size_t index = 0; index < input->project_count; index++) {
        tighten(&policy, input->projects[index]);
    }
    for (size_t index = 0; index < input->project_count; index++) {
        warn_of_looser(&policy, input->projects[index]);
    }
    return policy;
}
