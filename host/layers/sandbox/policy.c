#include "host/layers/sandbox/policy.h"

#include "runtime/base/path.h"

#include <stdlib.h>

const char *const network_access_names[] = {
    [NETWORK_BLOCKED] = "DEFAULT_BLOCKED",
    [NETWORK_DEPENDENCIES] = "COMMON_DEPENDENCIES",
    [NETWORK_ALLOWED] = "DEFAULT_ALLOWED",
    NULL,
};

const char *const capability_names[] = {
    [CAPABILITY_NETWORK] = "sandbox_network",
    [CAPABILITY_READ] = "fs_read",
    [CAPABILITY_WRITE] = "fs_write",
    NULL,
};

void policy_rules_add(struct policy_rules *rules, const struct policy_rule *rule)
{
    rules->items = memory_resize(rules->items, (rules->count + 1) * sizeof *rules->items);
    rules->items[rules->count++] = (struct policy_rule){
        .capability = rule->capability,
        .allow = rule->allow,
        .is_starter = rule->is_starter,
        .asks = rule->asks,
        .is_answer = rule->is_answer,
        .match = memory_copy_text(rule->match),
        .source = memory_copy_text(rule->source),
    };
    strings_extend(&rules->items[rules->count - 1].exceptions, &rule->exceptions);
}

const char *policy_rule_effect(const struct policy_rule *rule)
{
    return rule->allow ? "allow" : rule->asks ? "ask" : "deny";
}

bool policy_rule_covers(const struct policy_rule *rule, const char *path)
{
    bool covers = path_pattern_covers(rule->match, path);
    for (size_t index = 0; covers && index < rule->exceptions.count; index++) {
        covers = !path_pattern_covers(rule->exceptions.items[index], path);
    }
    return covers;
}

const struct policy_rule *policy_find_rule(const struct policy *policy, enum capability capability,
                                           bool allow, const char *path)
{
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability == capability && rule->allow == allow &&
            policy_rule_covers(rule, path)) {
            return rule;
        }
    }
    return NULL;
}

void policy_rules_free(struct policy_rules *rules)
{
    for (size_t index = 0; index < rules->count; index++) {
        free(rules->items[index].match);
        free(rules->items[index].source);
        strings_free(&rules->items[index].exceptions);
    }
    free(rules->items);
    *rules = (struct policy_rules){0};
}

bool policy_isolates_network(const struct policy *policy)
{
    /* Only Sonbal's own proxy can enforce a deny rule, or keep another proxy's password. */
    bool isolates = policy->network != NETWORK_ALLOWED || upstream_is_set(&policy->upstream);
    for (size_t index = 0; !isolates && index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        isolates = rule->capability == CAPABILITY_NETWORK && !rule->allow;
    }
    return isolates;
}

struct hostname_rules policy_hostname_rules(const struct policy *policy)
{
    struct hostname_rules hosts = {
        .common_dependencies = policy->network == NETWORK_DEPENDENCIES,
        .upstream = upstream_copy(&policy->upstream),
        .asks_unlisted = policy->asks_unlisted,
        .everything = policy->network == NETWORK_ALLOWED,
    };
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        const enum host_effect effect = rule->allow  ? HOSTNAME_ALLOW
                                        : rule->asks ? HOSTNAME_ASK
                                                     : HOSTNAME_DENY;
        if (rule->capability == CAPABILITY_NETWORK &&
            hostname_rules_add(&hosts, rule->match, effect, rule->source) == NULL) {
            hosts.items[hosts.count - 1].is_answer = rule->is_answer;
        }
    }
    return hosts;
}

void policy_free(struct policy *policy)
{
    free(policy->network_source);
    free(policy->unlisted_source);
    free(policy->bubblewrap);
    upstream_free(&policy->upstream);
    free(policy->problem);
    policy_rules_free(&policy->rules);
    strings_free(&policy->shown_secrets);
    strings_free(&policy->warnings);
    strings_free(&policy->missing_workspaces);
    *policy = (struct policy){0};
}
