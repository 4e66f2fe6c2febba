/* What the deny rules of one kind cover on the host as it is now. */
#ifndef RUNTIME_SANDBOX_DENIALS_H
#define RUNTIME_SANDBOX_DENIALS_H

#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/sandbox_spec.h"

/* One entry for each rule, since an exception holds for its own rule alone. A zeroed one is empty.
 */
struct denials {
    struct resolved *rules;
    size_t count;
};

/* Adds each rule of this kind, with its exceptions. */
void denials_add_rules(struct denials *denials, const struct sandbox_spec *sandbox_spec,
                       enum mount_rule_kind kind, struct resolve_options options);

/* Adds literal paths, as one rule. */
void denials_add_paths(struct denials *denials, const struct strings *paths,
                       struct resolve_options options);

bool denials_cover(const struct denials *denials, const char *path);

/* Adds every path that has to be protected. */
void denials_list(const struct denials *denials, struct strings *paths);

void denials_free(struct denials *denials);

#endif
