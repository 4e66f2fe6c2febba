#include "host/layers/sandbox/stack.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/merge.h"
#include "runtime/base/log.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static struct {
    struct sandbox_demands demands;
    uint64_t demand_count;
    struct live_file *followed;
} common;

void sandbox_demand(struct sandbox_demands demands)
{
    common.demands = demands;
    common.demand_count++;
}

void sandbox_follow(struct live_file *file)
{
    common.followed = file;
}

static void add_file(struct stack *stack, char *path, const struct live_format *format)
{
    /* One more, for the followed file. */
    stack->files =
        memory_resize(stack->files, (stack->file_count + 2) * sizeof(struct live_file *));
    stack->files[stack->file_count++] = live_open(path, format);
    free(path);
}

void stack_open(struct stack *stack, const char *root)
{
    static const struct live_format global = {sandbox_file_parse, false};
    static const struct live_format project = {sandbox_file_parse, true};
    stack->version = UINT64_MAX;
    stack->global_count = folders()->searched.count;
    for (size_t index = 0; index < stack->global_count; index++) {
        add_file(stack, text_format("%s/sandbox.json", folders()->searched.items[index]), &global);
    }
    for (int length = (int)strlen(root); length >= 0 && strcmp(root, "/") != 0; length--) {
        if (root[length] == '/' || root[length] == '\0') {
            add_file(stack, text_format("%.*s/.sonbal/sandbox.json", length, root), &project);
        }
    }
}

void stack_close(struct stack *stack)
{
    for (size_t index = 0; index < stack->file_count; index++) {
        live_close(stack->files[index]);
    }
    policy_free(&stack->policy);
    free(stack->files);
}

bool stack_read(struct stack *stack, struct live_reader *reader)
{
    stack->files[stack->file_count] = common.followed;
    return live_read(stack->files, stack->file_count + (common.followed != NULL), reader);
}

static const struct sandbox_file *parsed(const struct live_value *value)
{
    return value != NULL ? CONTAINER_OF(value, struct sandbox_file, value) : NULL;
}

/* The global file in force is the first that exists or has existed, or else the last. */
static const struct live_file *global_file(const struct stack *stack)
{
    size_t index = 0;
    while (index + 1 < stack->global_count && stack->files[index]->value == NULL &&
           stack->files[index]->problem == NULL) {
        index++;
    }
    return stack->files[index];
}

/* Anyone can put a file in a shared folder above the root, such as /tmp. */
static bool owner_counts(const struct stack *stack, size_t index, uid_t owner)
{
    return index <= stack->global_count ||
           live_owner_counts(owner, stack->files[stack->global_count]->project_owner);
}

/* Whether what is now at the file's path matters. */
static bool is_in_force(const struct stack *stack, size_t index)
{
    return index >= stack->global_count ? owner_counts(stack, index, stack->files[index]->owner)
                                        : stack->files[index] == global_file(stack);
}

static void warn_of_files(const struct stack *stack, struct strings *warnings)
{
    for (size_t index = stack->global_count; index < stack->file_count; index++) {
        const struct live_file *const file = stack->files[index];
        if (!is_in_force(stack, index) && (file->value != NULL || file->problem != NULL)) {
            strings_take(warnings,
                         text_format("%s is ignored, because it belongs to user %ju, who is not "
                                     "root, you or the project's owner; change its owner if it "
                                     "should apply",
                                     file->path, (uintmax_t)file->owner));
        } else if (file->unverified.warning != NULL) {
            strings_add(warnings, file->unverified.warning);
        }
    }
}

static struct policy merge_files(const struct stack *stack, const char *root)
{
    const struct sandbox_file **const projects =
        memory_allocate(2 * stack->file_count * sizeof(struct sandbox_file *));
    struct merge_input input = {root, folders()->home, parsed(global_file(stack)->value), projects,
                                0};
    for (size_t index = stack->global_count; index < stack->file_count; index++) {
        const struct live_file *const file = stack->files[index];
        if (file->value != NULL && owner_counts(stack, index, file->value_owner)) {
            projects[input.project_count++] = parsed(file->value);
        }
        /* A project's file can only tighten, so this one does no harm whoever wrote it. */
        if (file->unverified.value != NULL && is_in_force(stack, index)) {
            projects[input.project_count++] = parsed(file->unverified.value);
        }
    }
    struct policy policy = policy_merge(&input);
    free(projects);
    warn_of_files(stack, &policy.warnings);
    policy.enabled =
        common.demands.always || (common.demands.for_mcp ? policy.mcp_sandboxing : policy.enabled);
    policy.run_if_unavailable &= !common.demands.always;
    if (common.demands.for_mcp) {
        policy.published.count = 0; /* They belong to the server that runs the root's commands. */
    }
    if (common.demands.dependencies && policy.network < NETWORK_DEPENDENCIES) {
        policy.network = NETWORK_DEPENDENCIES;
    }
    return policy;
}

/* Every root repeats the global file's warnings, and each is worth one line. */
static void log_once(const char *warning)
{
    enum { REMEMBERED_MAX = 1024 };
    static struct strings logged;
    if (logged.count == REMEMBERED_MAX) {
        strings_free(&logged);
    }
    if (!strings_contain(&logged, warning)) {
        strings_add(&logged, warning);
        log_warning("%s", warning);
    }
}

bool stack_update(struct stack *stack, const char *root)
{
    uint64_t version = common.demand_count;
    bool has_policy = true;
    for (size_t index = 0; index < stack->file_count; index++) {
        const struct live_file *const file = stack->files[index];
        version += file->version;
        has_policy &= file->value != NULL || file->problem == NULL || !is_in_force(stack, index);
    }
    if (version == stack->version) {
        return false;
    }
    stack->version = version;
    stack->has_policy = has_policy;
    policy_free(&stack->policy);
    stack->policy = merge_files(stack, root);
    for (size_t index = 0; index < stack->policy.warnings.count; index++) {
        log_once(stack->policy.warnings.items[index]);
    }
    return true;
}

const char *stack_problem(const struct stack *stack)
{
    const char *problem = NULL;
    for (size_t index = 0; index < stack->file_count; index++) {
        const struct live_file *const file = stack->files[index];
        /* The file that keeps commands from running is the one to name. */
        if (file->problem != NULL && is_in_force(stack, index) &&
            (problem == NULL || file->value == NULL)) {
            problem = file->problem;
        }
    }
    return problem;
}

bool stack_enables_all(const struct stack *stack)
{
    const struct sandbox_file *const global = parsed(global_file(stack)->value);
    return common.demands.always || (!common.demands.for_mcp && global != NULL && global->enabled);
}

struct strings stack_paths_to_watch(const struct stack *stack)
{
    struct strings paths = {0};
    for (size_t index = 0; index < stack->file_count; index++) {
        const struct live_file *const file = stack->files[index];
        if (index <= stack->global_count || file->value != NULL || file->problem != NULL) {
            strings_add(&paths, file->path);
        }
    }
    return paths;
}

static void keep_folder(const struct live_file *file, struct confinement *confinement)
{
    if (file != NULL && file->value != NULL) {
        char *const path = memory_copy_text(file->path);
        confinement_add(confinement, TERM_OWN, dirname(path));
        free(path);
    }
}

void stack_keep_folders(const struct stack *stack, struct confinement *confinement)
{
    for (size_t index = stack->global_count; index < stack->file_count; index++) {
        keep_folder(stack->files[index], confinement);
    }
    keep_folder(common.followed, confinement);
}

void stack_list_unverified(const struct stack *stack, struct strings *warnings)
{
    for (size_t index = stack->global_count; index < stack->file_count; index++) {
        if (stack->files[index]->unverified.warning != NULL) {
            strings_add(warnings, stack->files[index]->unverified.warning);
        }
    }
}
