#include "runtime/sandbox/sandbox_spec.h"

void sandbox_spec_add(struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind,
                      const char *path)
{
    strings_take(&sandbox_spec->mount_rules, text_format("%c%s", (char)kind, path));
}

struct strings sandbox_spec_paths(const struct sandbox_spec *sandbox_spec,
                                  enum mount_rule_kind kind)
{
    struct strings paths = {0};
    for (size_t index = 0; index < sandbox_spec->mount_rules.count; index++) {
        if (sandbox_spec->mount_rules.items[index][0] == (char)kind) {
            strings_add(&paths, sandbox_spec->mount_rules.items[index] + 1);
        }
    }
    return paths;
}
