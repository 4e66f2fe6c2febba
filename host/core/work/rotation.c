#include "host/core/work/rotation.h"

/* One whose id is empty is free. */
struct operation {
    struct secret id;
    struct file_identity root;
};

static struct operation prepared[OPERATIONS_MAX];
static size_t prepared_count;

static size_t in_use(void)
{
    return size_min(prepared_count, OPERATIONS_MAX);
}

struct secret rotation_prepare(const struct root *root)
{
    struct operation *const operation = &prepared[prepared_count++ % OPERATIONS_MAX];
    *operation = (struct operation){secret_make("op_"), root->identity};
    return operation->id;
}

static const struct operation *find_prepared(const struct root *root, const char *id)
{
    for (size_t index = 0; index < in_use(); index++) {
        if (file_identity_equal(prepared[index].root, root->identity) &&
            secret_matches(&prepared[index].id, id)) {
            return &prepared[index];
        }
    }
    return NULL;
}

struct rotation rotation_commit(const struct root *root, const char *alias, const char *operation,
                                uint64_t now_ms)
{
    const struct workspace *const known = workspace_find(root);
    if (known != NULL && secret_matches(&known->operation, operation)) {
        return (struct rotation){ROTATION_DONE, known, 0};
    }
    const struct operation *const found = find_prepared(root, operation);
    if (found == NULL) {
        return (struct rotation){.status = ROTATION_STALE};
    }
    const uint64_t ready_ms =
        known != NULL && known->rotated_ms > 0 ? known->rotated_ms + ROTATION_COOLDOWN_MS : 0;
    if (now_ms < ready_ms) {
        return (struct rotation){ROTATION_COOLDOWN, NULL, ready_ms - now_ms};
    }
    struct workspace *const workspace = workspace_obtain(root, alias);
    if (workspace == NULL) {
        return (struct rotation){.status = ROTATION_FULL};
    }
    workspace_rotate(workspace, &found->id, now_ms);
    for (size_t index = 0; index < in_use(); index++) {
        if (file_identity_equal(prepared[index].root, root->identity)) {
            prepared[index] = (struct operation){0};
        }
    }
    return (struct rotation){ROTATION_DONE, workspace, 0};
}
