#include "host/layers/sandbox/access_edit.h"

#include "host/base/config/folders.h"
#include "host/base/config/rewrite.h"
#include "host/base/json/value.h"
#include "host/layers/sandbox/merge.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

static const char ports_key[] = "publishPorts";

/* The root's policy from this file alone, as it stands after any edits. Returns NULL or a problem.
 * Call policy_free in either case. */
static char *read_policy(const struct document *document, const char *root, struct policy *policy)
{
    *policy = (struct policy){0};
    if (!document->found && json_object_size(document->root) == 0) {
        return NULL;
    }
    char *const text = document_rewrite(document);
    struct document edited;
    struct reload_value *const value = document_parse(&edited, document->path, bytes_of_text(text))
                                           ? sandbox_file_parse(&edited)
                                           : NULL;
    char *const problem = value == NULL ? memory_copy_text(edited.problem) : NULL;
    if (value != NULL) {
        const struct merge_input input = {root != NULL ? root : "/", folders()->home,
                                          CONTAINER_OF(value, struct sandbox_file, value), NULL, 0};
        *policy = policy_merge(&input);
        value->release(value);
    }
    document_free(&edited);
    free(text);
    return problem;
}

/* Whether an item of a rule's "match", or of "publishPorts", names the same thing as `access`. */
static bool names(const json_t *item, const struct access *access, const char *root)
{
    if (access->kind == ACCESS_PORT) {
        return json_number_value(item) == access->port;
    }
    const char *const text = json_string_value(item);
    /* In the general settings, a relative path moves with the root. */
    if (root == NULL && access->real != NULL && text[0] != '/' && text[0] != '~') {
        return false;
    }
    struct access other;
    char *const problem = access_parse(&other, access->kind, text, root);
    const bool same =
        problem == NULL &&
        (strcmp(other.value, access->value) == 0 ||
         (other.real != NULL && access->real != NULL && strcmp(other.real, access->real) == 0));
    free(problem);
    access_free(&other);
    return same;
}

/* The place of `access` in the list, or the list's size. */
static size_t find(const json_t *list, const struct access *access, const char *root)
{
    size_t index = 0;
    while (index < json_array_size(list) && !names(json_array_get(list, index), access, root)) {
        index++;
    }
    return index;
}

/* The "match" of an allow rule for this kind of access; NULL for any other rule. */
static json_t *allowed_by(const json_t *rule, const struct access *access)
{
    const char *const capability = capability_names[access_capability(access->kind)];
    return value_member_is(rule, "capability", capability) &&
                   value_member_is(rule, "effect", "allow")
               ? json_object_get(rule, "match")
               : NULL;
}

static bool add_to_rules(json_t *section, const struct access *access, const char *root)
{
    json_t *const rules = global_file_obtain(section, "rules", json_array());
    json_t *last = NULL;
    size_t place = 0;
    /* For hosts the first match decides. A new allow must come before the rules that ask, and
     * after as many of the denials as that leaves. */
    for (; place < json_array_size(rules); place++) {
        const json_t *const rule = json_array_get(rules, place);
        json_t *const match = allowed_by(rule, access);
        if (find(match, access, root) < json_array_size(match)) {
            return false;
        }
        const bool for_hosts =
            access->kind == ACCESS_HOST &&
            value_member_is(rule, "capability", capability_names[CAPABILITY_NETWORK]);
        if (for_hosts && value_member_is(rule, "effect", "ask")) {
            break;
        }
        last = match != NULL || for_hosts ? match : last;
    }
    if (last != NULL) {
        json_array_append_new(last, json_string(access->value));
    } else {
        json_array_insert_new(rules, place,
                              json_pack("{s:s,s:[s],s:s}", "capability",
                                        capability_names[access_capability(access->kind)], "match",
                                        access->value, "effect", "allow"));
    }
    return true;
}

static json_t *list_ports(const struct port_list *ports)
{
    json_t *const list = json_array();
    for (size_t index = 0; index < ports->count; index++) {
        json_array_append_new(list, json_integer(ports->items[index]));
    }
    return list;
}

/* A section's list replaces the inherited one, so a new list starts as a copy of that. */
static bool add_to_ports(json_t *section, const struct access *access, const struct policy *before)
{
    if (json_array_size(json_object_get(section, ports_key)) == 0) {
        json_object_set_new(section, ports_key, list_ports(&before->published));
    }
    json_t *const ports = json_object_get(section, ports_key);
    return find(ports, access, NULL) == json_array_size(ports) &&
           json_array_append_new(ports, json_integer(access->port)) == 0;
}

/* Returns NULL, or which deny rule of `before` no longer decides for its hosts in `after`. */
static char *find_lifted_denial(const struct hostname_rules *before,
                                const struct hostname_rules *after, const struct access *access)
{
    struct hostname_rules added = {0};
    hostname_rules_add(&added, access->value, HOSTNAME_ALLOW, "");
    char *problem = NULL;
    for (size_t index = 0; problem == NULL && index < before->count; index++) {
        for (size_t each = 0;
             before->items[index].effect == HOSTNAME_DENY && each < COUNT_OF(web_ports); each++) {
            const uint16_t port = host_rule_example(&added.items[0], web_ports[each]).port;
            const struct endpoint target = host_rule_example(&before->items[index], port);
            const struct host_ruling ruling = hostname_rules_judge(before, &target, NULL);
            if (problem == NULL && ruling.verdict == HOST_DENIED &&
                hostname_rules_judge(after, &target, NULL).verdict != HOST_DENIED) {
                problem = text_format("cannot allow \"%s\": that would override the deny rule at "
                                      "%s; allow single hosts, or remove that rule",
                                      access->value, ruling.origin);
            }
        }
    }
    hostname_rules_free(&added);
    return problem;
}

static char *check_result(const struct document *document, const struct access *access,
                          const char *root, const struct policy *before)
{
    struct policy after;
    char *problem = read_policy(document, root, &after);
    struct hostname_rules old_hosts = policy_hostname_rules(before);
    struct hostname_rules new_hosts = policy_hostname_rules(&after);
    if (problem == NULL) {
        problem = network_check(&new_hosts, &after.published);
    }
    if (problem == NULL && access->kind == ACCESS_HOST) {
        problem = find_lifted_denial(&old_hosts, &new_hosts, access);
    }
    hostname_rules_free(&old_hosts);
    hostname_rules_free(&new_hosts);
    policy_free(&after);
    return problem;
}

char *access_edit_add(struct document *document, const struct access *access, const char *root,
                      bool *changed)
{
    *changed = false;
    if (root != NULL && !text_is_valid(bytes_of_text(root))) {
        return text_format("sandbox.json cannot name %s, which is not UTF-8; rename that folder",
                           root);
    }
    struct policy before;
    char *problem = read_policy(document, root, &before);
    if (problem == NULL) {
        problem = access_judge(access, &before, root != NULL ? root : "/");
    }
    if (problem == NULL) {
        json_t *const section = global_file_obtain_section(document, root);
        *changed = access->kind == ACCESS_PORT ? add_to_ports(section, access, &before)
                                               : add_to_rules(section, access, root);
        problem = check_result(document, access, root, &before);
    }
    policy_free(&before);
    return problem;
}

static bool remove_from_list(json_t *list, const struct access *access, const char *root)
{
    const size_t size = json_array_size(list);
    while (json_array_remove(list, find(list, access, root)) == 0) {
    }
    return json_array_size(list) < size;
}

static bool remove_from_section(json_t *section, const struct access *access, const char *root)
{
    const char *const key = access->kind == ACCESS_PORT ? ports_key : "rules";
    json_t *const list = json_object_get(section, key);
    bool removed = access->kind == ACCESS_PORT && remove_from_list(list, access, root);
    for (size_t index = json_array_size(list); access->kind != ACCESS_PORT && index-- > 0;) {
        json_t *const match = allowed_by(json_array_get(list, index), access);
        if (remove_from_list(match, access, root)) {
            removed = true;
            if (json_array_size(match) == 0) {
                json_array_remove(list, index);
            }
        }
    }
    if (removed && json_array_size(list) == 0) {
        json_object_del(section, key);
    }
    return removed;
}

char *access_edit_remove(struct document *document, const struct access *access, const char *root,
                         bool *changed)
{
    struct policy before;
    char *const problem = read_policy(document, root, &before);
    policy_free(&before);
    *changed = problem == NULL && root == NULL && remove_from_section(document->root, access, NULL);
    json_t *const workspaces = json_object_get(document->root, "workspaces");
    const char *key = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(workspaces, next, key, entry)
    {
        if (problem == NULL && root != NULL &&
            global_file_covering_length(key, root) == strlen(root) &&
            remove_from_section(entry, access, root)) {
            *changed = true;
            if (json_object_size(entry) == 0) {
                json_object_del(workspaces, key);
            }
        }
    }
    if (*changed && root != NULL && json_object_size(workspaces) == 0) {
        json_object_del(document->root, "workspaces");
    }
    return problem;
}
