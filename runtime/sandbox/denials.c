#include "runtime/sandbox/denials.h"

#include "runtime/base/path.h"

#include <stdlib.h>

static struct resolved *add_rule(struct denials *denials)
{
    denials->rules = memory_resize(denials->rules, (denials->count + 1) * sizeof *denials->rules);
    denials->rules[denials->count] = (struct resolved){0};
    return &denials->rules[denials->count++];
}

void denials_add_rules(struct denials *denials, const struct sandbox_spec *sandbox_spec,
                       enum mount_rule_kind kind, struct resolve_options options)
{
    struct strings exceptions = {0};
    options.has_wildcards = true;
    options.exceptions = &exceptions;
    for (size_t index = 0; index < sandbox_spec->mount_rules.count; index++) {
        const char *const mount_rule = sandbox_spec->mount_rules.items[index];
        if (mount_rule[0] == (char)kind) {
            struct resolved *const rule = add_rule(denials);
            resolve(mount_rule + 1, &options, rule);
            /* The cache lists names in the order in which it met them, and a plan must not vary. */
            strings_sort(&rule->found);
        }
        if (mount_rule[0] == MOUNT_RULE_EXCEPT) {
            strings_add(&exceptions, mount_rule + 1);
        } else {
            strings_free(&exceptions);
        }
    }
    strings_free(&exceptions);
}

void denials_add_paths(struct denials *denials, const struct strings *paths,
                       struct resolve_options options)
{
    struct resolved *const rule = add_rule(denials);
    for (size_t index = 0; index < paths->count; index++) {
        resolve(paths->items[index], &options, rule);
    }
}

bool denials_cover(const struct denials *denials, const char *path)
{
    for (size_t index = 0; index < denials->count; index++) {
        const struct resolved *const rule = &denials->rules[index];
        if (path_beneath_any(&rule->found, path) && !path_beneath_any(&rule->spared, path)) {
            return true;
        }
    }
    return false;
}

void denials_list(const struct denials *denials, struct strings *paths)
{
    for (size_t index = 0; index < denials->count; index++) {
        const struct resolved *const rule = &denials->rules[index];
        strings_extend(paths, &rule->found);
        strings_extend(paths, &rule->links);
        strings_extend(paths, &rule->closed);
    }
}

void denials_free(struct denials *denials)
{
    for (size_t index = 0; index < denials->count; index++) {
        resolved_free(&denials->rules[index]);
    }
    free(denials->rules);
    *denials = (struct denials){0};
}
