#include "runtime/egress/rules.h"

#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const uint16_t web_ports[2] = {80, 443};

static const struct address unspecified4 = {.bits.s6_addr = {[10] = 0xff, 0xff}};
static const struct address unspecified6;

static bool is_unspecified(const struct address *address)
{
    return address_equal(address, &unspecified4) || address_equal(address, &unspecified6);
}

const char *hostname_rules_add(struct hostname_rules *rules, const char *pattern,
                               enum host_effect effect, const char *origin)
{
    struct host_rule rule = {.effect = effect, .is_wildcard = text_starts_with(pattern, "*.")};
    const char *const host = rule.is_wildcard ? pattern + 2 : pattern;
    if (strchr(host, '*') != NULL) {
        return "a wildcard stands only before a suffix; write it as in *.example.net";
    }
    const char *const problem = endpoint_parse(bytes_of_text(host), &rule.pattern);
    if (problem != NULL) {
        return problem;
    }
    if (rule.pattern.is_address && rule.is_wildcard) {
        return "a wildcard covers names only; list each address";
    }
    /* Whoever writes 010.0.0.1 may not mean 8.0.0.1. */
    if (rule.pattern.is_address && host[0] != '[' && !text_starts_with(host, rule.pattern.host)) {
        return "this address is ambiguous; write four decimal numbers with no leading zeros";
    }
    if (effect != HOSTNAME_ALLOW && rule.pattern.is_address &&
        is_unspecified(&rule.pattern.address)) {
        return "this address does not stand for every host; name each host, or choose "
               "DEFAULT_BLOCKED";
    }
    rule.origin = memory_copy_text(origin);
    rules->items = memory_resize(rules->items, (rules->count + 1) * sizeof rule);
    rules->items[rules->count++] = rule;
    return NULL;
}

struct endpoint host_rule_example(const struct host_rule *rule, uint16_t port)
{
    struct endpoint example = rule->pattern;
    if (rule->is_wildcard) {
        snprintf(example.host, sizeof example.host, "*.%.*s", HOST_NAME_LIMIT - 2,
                 rule->pattern.host);
    }
    example.port = example.port != 0 ? example.port : port;
    return example;
}

struct hostname_rules hostname_rules_copy(const struct hostname_rules *rules)
{
    struct hostname_rules copy = *rules;
    copy.upstream = upstream_copy(&rules->upstream);
    copy.allow_options =
        rules->allow_options != NULL ? memory_copy_text(rules->allow_options) : NULL;
    copy.items = memory_allocate(rules->count * sizeof *copy.items);
    for (size_t index = 0; index < rules->count; index++) {
        copy.items[index] = rules->items[index];
        copy.items[index].origin = memory_copy_text(rules->items[index].origin);
    }
    return copy;
}

void hostname_rules_free(struct hostname_rules *rules)
{
    for (size_t index = 0; index < rules->count; index++) {
        free(rules->items[index].origin);
    }
    free(rules->items);
    upstream_free(&rules->upstream);
    free(rules->allow_options);
    *rules = (struct hostname_rules){0};
}

static bool is_web_port(uint16_t port)
{
    return port == web_ports[0] || port == web_ports[1];
}

static bool covers_port(const struct host_rule *rule, uint16_t port)
{
    return rule->pattern.port != 0 ? rule->pattern.port == port
                                   : rule->effect != HOSTNAME_ALLOW || is_web_port(port);
}

static bool is_loopback(const struct address *address)
{
    return address_equal(address, &address_loopback4) || address_equal(address, &address_loopback6);
}

bool host_is_local(const struct endpoint *target)
{
    return target->is_address ? is_loopback(&target->address) || is_unspecified(&target->address)
                              : endpoint_is_localhost(target);
}

static bool matches(const struct host_rule *rule, const struct endpoint *target)
{
    const struct endpoint *const pattern = &rule->pattern;
    if (!covers_port(rule, target->port)) {
        return false;
    }
    if (rule->is_wildcard) {
        return endpoint_is_under(target, pattern->host);
    }
    /* The kernel takes a connection to 0.0.0.0 or :: to the loopback address. */
    if (rule->effect != HOSTNAME_ALLOW && target->is_address && is_unspecified(&target->address)) {
        return pattern->is_address ? is_loopback(&pattern->address)
                                   : strcmp(pattern->host, "localhost") == 0;
    }
    if (target->is_address && strcmp(pattern->host, "localhost") == 0) {
        return is_loopback(&target->address);
    }
    return strcmp(pattern->host, target->host) == 0;
}

static bool is_common_dependency(const struct endpoint *target)
{
    for (const char *const *entry = common_dependencies; *entry != NULL; entry++) {
        if (**entry == '*' ? endpoint_is_under(target, *entry + 2)
                           : strcmp(target->host, *entry) == 0) {
            return is_web_port(target->port);
        }
    }
    return false;
}

static bool was_approved(const struct hostname_rules *rules, const struct endpoint *target)
{
    for (size_t index = 0; index < rules->count; index++) {
        if (rules->items[index].is_answer && matches(&rules->items[index], target)) {
            return true;
        }
    }
    return false;
}

/* A yes stands in for the rule that asked. So it lifts no deny rule that came before that one. */
static struct host_ruling ruling_of(const struct hostname_rules *rules,
                                    const struct host_rule *rule, const struct endpoint *target)
{
    const bool asks = rule->effect == HOSTNAME_ASK && !was_approved(rules, target);
    const enum host_verdict verdict = rule->effect == HOSTNAME_DENY ? HOST_DENIED
                                      : asks                        ? HOST_ASKS
                                                                    : HOST_ALLOWED;
    return (struct host_ruling){verdict, rule->origin, rules->allow_options};
}

static struct host_ruling judge_name(const struct hostname_rules *rules,
                                     const struct endpoint *target)
{
    for (size_t index = 0; index < rules->count; index++) {
        if (matches(&rules->items[index], target)) {
            return ruling_of(rules, &rules->items[index], target);
        }
    }
    const bool listed =
        rules->everything || (rules->common_dependencies && is_common_dependency(target));
    const enum host_verdict unlisted = rules->asks_unlisted ? HOST_ASKS : HOST_UNLISTED;
    return (struct host_ruling){listed ? HOST_ALLOWED : unlisted, NULL, rules->allow_options};
}

struct host_ruling hostname_rules_judge(const struct hostname_rules *rules,
                                        const struct endpoint *target,
                                        const struct address *address)
{
    return hostname_rules_judge_found(rules, target, address, false);
}

struct host_ruling hostname_rules_judge_found(const struct hostname_rules *rules,
                                              const struct endpoint *target,
                                              const struct address *address, bool is_own)
{
    const struct host_ruling by_name = judge_name(rules, target);
    if (by_name.verdict != HOST_ALLOWED || address == NULL) {
        return by_name;
    }
    const struct endpoint resolved = endpoint_of_address(address, target->port);
    const bool is_open = rules->everything || (!is_own && address_reach(address) == ADDRESS_PUBLIC);
    for (size_t index = 0; index < rules->count; index++) {
        const struct host_rule *const rule = &rules->items[index];
        if ((matches(rule, target) || matches(rule, &resolved)) &&
            (rule->effect == HOSTNAME_DENY || is_open || !rule->is_wildcard)) {
            return ruling_of(rules, rule, target);
        }
    }
    return (struct host_ruling){is_open ? HOST_ALLOWED : HOST_INTERNAL, NULL, rules->allow_options};
}
