/* Makes one root's policy from its files. This is pure. */
#ifndef HOST_LAYERS_SANDBOX_MERGE_H
#define HOST_LAYERS_SANDBOX_MERGE_H

#include "host/layers/sandbox/file.h"

struct merge_input {
    const char *root;
    const char *home;
    const struct sandbox_file *global; /* Optional. */
    /* Each is FOLDER/.sonbal/sandbox.json, for a folder at or above the root. */
    const struct sandbox_file *const *projects;
    size_t project_count;
};

/* Whatever the project files say, the result allows nothing that it would not without them. */
struct policy policy_merge(const struct merge_input *input);

/* Adds the deny rules for paths in its own folder from the file of a project under the root. */
void policy_merge_inner(struct policy *policy, const struct sandbox_file *file, const char *home);

#endif
