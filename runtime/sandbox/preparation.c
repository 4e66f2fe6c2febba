#include "runtime/sandbox/preparation.h"

#include "runtime/sandbox/covers.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_guard.h"
#include "runtime/sandbox/path_cache.h"
#include "runtime/sandbox/resolve.h"

#include <stdlib.h>
#include <string.h>

/* A running command can change a file between the plan and its mount. */
enum { ATTEMPTS_MAX = 4 };

struct slot {
    struct buffer mount_rules;
    struct sandbox_spec sandbox_spec;
    struct root root;
    struct mount_tree *tree;
    bool is_planned;  /* The tree was planned from these mount rules. */
    uint64_t changes; /* The path cache's count when it was. */
};

static struct {
    const char *root;
    int outside;
    struct slot commands;
    struct slot files;
} prepared;

static struct slot *slot_for(enum task_kind kind)
{
    return kind == TASK_FILE ? &prepared.files : &prepared.commands;
}

void preparation_open(const char *root, int outside)
{
    prepared.root = root;
    prepared.outside = outside;
}

void preparation_set_rules(const struct launch_request *request, struct buffer mount_rules)
{
    struct slot *const slot = slot_for(request->kind);
    const bool has_host_network = request->has_host_network != 0;
    if (bytes_equal(buffer_bytes(&slot->mount_rules), buffer_bytes(&mount_rules)) &&
        slot->sandbox_spec.has_host_network == has_host_network &&
        file_identity_equal(slot->root.identity, request->root)) {
        buffer_free(&mount_rules);
        return;
    }
    buffer_free(&slot->mount_rules);
    strings_free(&slot->sandbox_spec.mount_rules);
    slot->mount_rules = mount_rules;
    strings_unpack(&slot->sandbox_spec.mount_rules, &mount_rules, 0);
    slot->sandbox_spec.has_host_network = has_host_network;
    slot->root = (struct root){prepared.root, request->root};
    slot->is_planned = false;
}

void preparation_doubt(void)
{
    prepared.commands.is_planned = prepared.files.is_planned = false;
}

bool preparation_guard_git(enum task_kind kind, bool has_writers)
{
    const struct slot *const slot = slot_for(kind);
    const bool has_looked = git_guard_prepare(&slot->root, &slot->sandbox_spec, has_writers);
    if (has_looked) {
        preparation_doubt();
    }
    return has_looked;
}

bool preparation_is_fresh(enum task_kind kind)
{
    const struct slot *const slot = slot_for(kind);
    /* A plan with a remark goes by files' times, and the cache does not follow those. */
    return slot->is_planned && slot->tree->layout.remark == NULL && !covers_are_worn(slot->tree) &&
           path_cache_refresh().changes == slot->changes;
}

/* A build makes the mount points that a private folder lacks. The user may be deleting the private
 * home, which would then fail, so such a build waits for a task. */
static bool has_private_mount_points(const struct layout *layout)
{
    bool found = true;
    for (size_t index = 0; found && index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        const struct mount *const above = layout_above(layout, mount->path);
        if (above != NULL && above->kind == MOUNT_PRIVATE) {
            char *const point = text_format("%s%s", above->source, mount->path + above->length);
            found = resolve_entry(point) != NULL || sandbox_fail("%s is missing", point);
            free(point);
        }
    }
    return found;
}

/* Returns whether the slot's tree is right. */
static bool try_update(struct slot *slot, enum plan_purpose purpose)
{
    struct layout layout = {0};
    plan_layout(prepared.root, &slot->sandbox_spec, purpose, &layout);
    struct buffer fingerprint = mount_tree_fingerprint(&layout);
    bool right = sandbox_failure() == NULL && slot->tree != NULL && !covers_are_worn(slot->tree) &&
                 bytes_equal(buffer_bytes(&fingerprint), buffer_bytes(&slot->tree->fingerprint)) &&
                 mount_tree_find_lost(slot->tree, false) == NULL;
    if (!right && sandbox_failure() == NULL &&
        (purpose == PLAN_FOR_TASK || has_private_mount_points(&layout))) {
        mount_tree_release(slot->tree);
        slot->tree = mount_tree_build(&layout, &fingerprint, prepared.outside);
        const char *const lost = slot->tree != NULL ? mount_tree_find_lost(slot->tree, true) : NULL;
        right = slot->tree != NULL &&
                (lost == NULL ||
                 sandbox_fail("%s was replaced each time that it was protected; try again", lost));
    }
    buffer_free(&fingerprint);
    layout_free(&layout);
    return right;
}

void preparation_update(enum task_kind kind, enum plan_purpose purpose)
{
    struct slot *const slot = slot_for(kind);
    bool replaced = false;
    slot->is_planned = false;
    for (int attempt = 0; !slot->is_planned && !replaced && attempt < ATTEMPTS_MAX; attempt++) {
        const struct path_cache_state state = path_cache_refresh();
        if (attempt > 0 && state.changes == slot->changes) {
            break;
        }
        sandbox_failure_clear();
        slot->changes = state.changes;
        replaced = root_is_replaced(&slot->root);
        slot->is_planned = !replaced && try_update(slot, purpose);
    }
    if (!slot->is_planned) {
        mount_tree_release(slot->tree);
        slot->tree = NULL;
    }
}

struct mount_tree *preparation_tree(enum task_kind kind)
{
    return slot_for(kind)->tree;
}

const struct sandbox_spec *preparation_spec(enum task_kind kind)
{
    return &slot_for(kind)->sandbox_spec;
}

bool preparation_has_host_network(enum task_kind kind)
{
    return slot_for(kind)->sandbox_spec.has_host_network;
}

struct mount_tree *preparation_build_trial(void)
{
    struct layout layout = {0};
    struct buffer fingerprint = {0};
    plan_layout(NULL, &(struct sandbox_spec){0}, PLAN_FOR_TASK, &layout);
    struct mount_tree *const tree = sandbox_failure() == NULL
                                        ? mount_tree_build(&layout, &fingerprint, prepared.outside)
                                        : NULL;
    layout_free(&layout);
    return tree;
}
