#include "host/layers/sandbox/policy_files.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/answers.h"
#include "host/layers/sandbox/inner_projects.h"
#include "host/layers/sandbox/merge.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

static struct {
    struct sandbox_demands demands;
    uint64_t demand_count;
    struct reload_file *followed;
} common;

static const struct reload_format project = {sandbox_file_parse, true};

void sandbox_demand(struct sandbox_demands demands)
{
    common.demands = demands;
    common.demand_count++;
}

void sandbox_follow(struct reload_file *file)
{
    common.followed = file;
}

static void add_file(struct policy_files *policy_files, char *path,
                     const struct reload_format *format)
{
    /* One more, for the followed file. */
    policy_files->files = memory_resize(policy_files->files, (policy_files->file_count + 2) *
                                                                 sizeof(struct reload_file *));
    policy_files->files[policy_files->file_count++] = reload_open(path, format);
    free(path);
}

void policy_files_open(struct policy_files *policy_files, const char *root)
{
    static const struct reload_format global = {sandbox_file_parse, false};
    policy_files->version = UINT64_MAX;
    policy_files->global_count = folders()->searched.count;
    for (size_t index = 0; index < policy_files->global_count; index++) {
        add_file(policy_files, text_format("%s/sandbox.json", folders()->searched.items[index]),
                 &global);
    }
    for (int length = (int)strlen(root); length >= 0 && strcmp(root, "/") != 0; length--) {
        if (root[length] == '/' || root[length] == '\0') {
            add_file(policy_files, text_format("%.*s/.sonbal/sandbox.json", length, root),
                     &project);
        }
    }
}

static size_t count_all(const struct policy_files *policy_files)
{
    return policy_files->file_count + policy_files->inner_count;
}

void policy_files_add_inner(struct policy_files *policy_files, const struct strings *paths)
{
    if (policy_files->has_inner) {
        return;
    }
    if (paths->count > INNER_PROJECTS_MAX) {
        log_warning("more than %d projects lie under one root, so the deny rules of %s and later "
                    "ones do not apply there; choose a root further down",
                    INNER_PROJECTS_MAX, paths->items[INNER_PROJECTS_MAX]);
    }
    policy_files->has_inner = true;
    policy_files->inner_count = size_min(paths->count, INNER_PROJECTS_MAX);
    policy_files->files = memory_resize(policy_files->files, (count_all(policy_files) + 1) *
                                                                 sizeof(struct reload_file *));
    for (size_t index = 0; index < policy_files->inner_count; index++) {
        policy_files->files[policy_files->file_count + index] =
            reload_open(paths->items[index], &project);
    }
}

void policy_files_close(struct policy_files *policy_files)
{
    for (size_t index = 0; index < count_all(policy_files); index++) {
        reload_close(policy_files->files[index]);
    }
    policy_free(&policy_files->policy);
    free(policy_files->files);
}

bool policy_files_read(struct policy_files *policy_files, struct reload_reader *reader)
{
    policy_files->files[count_all(policy_files)] = common.followed;
    return reload_read(policy_files->files, count_all(policy_files) + (common.followed != NULL),
                       reader);
}

static const struct sandbox_file *parsed(const struct reload_value *value)
{
    return value != NULL ? CONTAINER_OF(value, struct sandbox_file, value) : NULL;
}

/* The global file in force is the first that exists or has existed, or else the last. */
static const struct reload_file *global_file(const struct policy_files *policy_files)
{
    size_t index = 0;
    while (index + 1 < policy_files->global_count && policy_files->files[index]->value == NULL &&
           policy_files->files[index]->problem == NULL) {
        index++;
    }
    return policy_files->files[index];
}

const char *policy_files_global_path(const struct policy_files *policy_files)
{
    const struct reload_file *const file = global_file(policy_files);
    return (file->value != NULL || file->problem != NULL ? file : policy_files->files[0])->path;
}

/* Anyone can put a file in a shared folder above the root, such as /tmp. */
static bool owner_counts(const struct policy_files *policy_files, size_t index, uid_t owner)
{
    return index <= policy_files->global_count ||
           reload_owner_counts(owner,
                               policy_files->files[policy_files->global_count]->project_owner);
}

/* Whether what is now at the file's path matters. */
static bool is_in_force(const struct policy_files *policy_files, size_t index)
{
    return index >= policy_files->global_count
               ? owner_counts(policy_files, index, policy_files->files[index]->owner)
               : policy_files->files[index] == global_file(policy_files);
}

static void warn_of_files(const struct policy_files *policy_files, struct strings *warnings)
{
    for (size_t index = policy_files->global_count; index < policy_files->file_count; index++) {
        const struct reload_file *const file = policy_files->files[index];
        if (!is_in_force(policy_files, index) && (file->value != NULL || file->problem != NULL)) {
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

/* A project whose rules cannot be read is hidden whole, and the rest of the root stays usable. */
static void add_inner_rules(const struct policy_files *policy_files, struct policy *policy)
{
    for (size_t index = policy_files->file_count; index < count_all(policy_files); index++) {
        const struct reload_file *const file = policy_files->files[index];
        if (file->unverified.value != NULL) {
            policy_merge_inner(policy, parsed(file->unverified.value), folders()->home);
        }
        if (file->value != NULL) {
            policy_merge_inner(policy, parsed(file->value), folders()->home);
        } else if (file->problem != NULL) {
            char *const own = path_parent(file->path);
            const struct policy_rule rule = {
                .capability = CAPABILITY_READ, .match = path_parent(own), .source = file->path};
            policy_rules_add(&policy->rules, &rule);
            strings_take(&policy->warnings,
                         text_format("%s. Until then, %s is hidden", file->problem, rule.match));
            free(rule.match);
            free(own);
        }
    }
}

static struct policy merge_files(const struct policy_files *policy_files, const char *root)
{
    const struct sandbox_file **const projects =
        memory_allocate(2 * policy_files->file_count * sizeof(struct sandbox_file *));
    struct merge_input input = {root, folders()->home, parsed(global_file(policy_files)->value),
                                projects, 0};
    for (size_t index = policy_files->global_count; index < policy_files->file_count; index++) {
        const struct reload_file *const file = policy_files->files[index];
        if (file->value != NULL && owner_counts(policy_files, index, file->value_owner)) {
            projects[input.project_count++] = parsed(file->value);
        }
        /* A project's file can only tighten, so this one does no harm whoever wrote it. */
        if (file->unverified.value != NULL && is_in_force(policy_files, index)) {
            projects[input.project_count++] = parsed(file->unverified.value);
        }
    }
    struct policy policy = policy_merge(&input);
    free(projects);
    add_inner_rules(policy_files, &policy);
    warn_of_files(policy_files, &policy.warnings);
    policy.enabled =
        common.demands.always || (common.demands.for_mcp ? policy.mcp_sandboxing : policy.enabled);
    policy.run_if_unavailable &= !common.demands.always;
    if (common.demands.for_mcp) {
        policy.published.count = 0; /* They belong to the server that runs the root's commands. */
    }
    if (common.demands.dependencies && policy.network < NETWORK_DEPENDENCIES) {
        policy.network = NETWORK_DEPENDENCIES;
    }
    if (policy.enabled && policy_isolates_network(&policy)) {
        struct hostname_rules rules = policy_hostname_rules(&policy);
        policy.problem = network_check(&rules, &policy.published);
        hostname_rules_free(&rules);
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

bool policy_files_update(struct policy_files *policy_files, const char *root)
{
    uint64_t version = common.demand_count + answers_version();
    bool has_policy = true;
    for (size_t index = 0; index < policy_files->file_count; index++) {
        const struct reload_file *const file = policy_files->files[index];
        version += file->version;
        has_policy &=
            file->value != NULL || file->problem == NULL || !is_in_force(policy_files, index);
    }
    for (size_t index = policy_files->file_count; index < count_all(policy_files); index++) {
        version += policy_files->files[index]->version;
    }
    if (version == policy_files->version) {
        return false;
    }
    policy_files->version = version;
    policy_free(&policy_files->policy);
    policy_files->policy = merge_files(policy_files, root);
    answers_apply(root, &policy_files->policy);
    policy_files->has_policy = has_policy && policy_files->policy.problem == NULL;
    for (size_t index = 0; index < policy_files->policy.warnings.count; index++) {
        log_once(policy_files->policy.warnings.items[index]);
    }
    return true;
}

const char *policy_files_problem(const struct policy_files *policy_files)
{
    const char *problem = NULL;
    for (size_t index = 0; index < policy_files->file_count; index++) {
        const struct reload_file *const file = policy_files->files[index];
        /* The file that keeps commands from running is the one to name. */
        if (file->problem != NULL && is_in_force(policy_files, index) &&
            (problem == NULL || file->value == NULL)) {
            problem = file->problem;
        }
    }
    return policy_files->policy.problem != NULL ? policy_files->policy.problem : problem;
}

bool policy_files_enables_all(const struct policy_files *policy_files)
{
    const struct sandbox_file *const global = parsed(global_file(policy_files)->value);
    return common.demands.always || (!common.demands.for_mcp && global != NULL && global->enabled);
}

struct strings policy_files_paths_to_watch(const struct policy_files *policy_files)
{
    struct strings paths = {0};
    for (size_t index = 0; index < policy_files->file_count; index++) {
        const struct reload_file *const file = policy_files->files[index];
        if (index <= policy_files->global_count || file->value != NULL || file->problem != NULL) {
            strings_add(&paths, file->path);
        }
    }
    return paths;
}

static void keep_folder(const struct reload_file *file, struct sandbox_spec *sandbox_spec)
{
    if (file != NULL && file->value != NULL) {
        char *const path = path_parent(file->path);
        sandbox_spec_add(sandbox_spec, MOUNT_RULE_OWN, path);
        free(path);
    }
}

void policy_files_keep_folders(const struct policy_files *policy_files,
                               struct sandbox_spec *sandbox_spec)
{
    for (size_t index = policy_files->global_count; index < policy_files->file_count; index++) {
        keep_folder(policy_files->files[index], sandbox_spec);
    }
    keep_folder(common.followed, sandbox_spec);
}

void policy_files_list_unverified(const struct policy_files *policy_files, struct strings *warnings)
{
    for (size_t index = policy_files->global_count; index < policy_files->file_count; index++) {
        if (policy_files->files[index]->unverified.warning != NULL) {
            strings_add(warnings, policy_files->files[index]->unverified.warning);
        }
    }
}
