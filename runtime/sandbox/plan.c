#include "runtime/sandbox/plan.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git.h"
#include "runtime/sandbox/homes.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/scratch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct plan {
    const struct sandbox_spec *sandbox_spec;
    struct layout *layout;
    struct git_needs git;
    struct strings homes;     /* One folder, or none for a probe. */
    struct resolved hidden;   /* By a rule, or because it is Sonbal's own. */
    struct resolved denied;   /* For writing, by a rule. */
    struct resolved frozen;   /* What git and Sonbal will act on, outside the sandbox. */
    struct resolved writable; /* All that commands might change. */
    struct strings links;     /* Those that lead to what was opened. */
};

static void resolve_each(const struct strings *paths, enum path_syntax syntax,
                         struct resolved *resolved)
{
    for (size_t index = 0; index < paths->count; index++) {
        resolve(paths->items[index], syntax, resolved);
    }
}

static mode_t type_of(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        sandbox_fail_if_unsure(path);
        return 0;
    }
    return status.st_mode & S_IFMT;
}

/* Who named a path. A link is followed only for the user, and only where no command wrote. */
enum author { BY_USER, BY_WORKSPACE };

static bool commands_could_make(const struct plan *plan, const char *link)
{
    return beneath_any(&plan->writable.found, link) ||
           (plan->homes.count > 0 && homes_cover(plan->homes.items[0], link));
}

/* Returns the real path, or NULL if it is missing, or if commands could have chosen it. */
static char *find_trusted(struct plan *plan, const char *path, enum author author)
{
    struct resolved resolved = {0};
    resolve(path, PATH_LITERAL, &resolved);
    bool trusted = resolved.found.count > 0;
    for (size_t index = 0; index < resolved.links.count; index++) {
        trusted =
            trusted && author == BY_USER && !commands_could_make(plan, resolved.links.items[index]);
    }
    for (size_t index = 0; trusted && index < resolved.links.count; index++) {
        strings_add(&plan->links, resolved.links.items[index]);
    }
    char *const real = trusted ? memory_copy_text(resolved.found.items[0]) : NULL;
    resolved_free(&resolved);
    return real;
}

static void open_path(struct plan *plan, const char *path, enum mount_kind kind, enum author author)
{
    char *const real = find_trusted(plan, path, author);
    if (real != NULL && place_is_reserved(real)) {
        sandbox_fail("a rule opens %s, which each sandbox has for itself; name only the folders "
                     "that commands need",
                     real);
    }
    if (real != NULL && !beneath_any(&plan->hidden.found, real)) {
        kind = beneath_any(&plan->denied.found, real) ? MOUNT_READ : kind;
        if (!(kind == MOUNT_READ ? layout_shows : layout_lets_write)(plan->layout, real)) {
            layout_put(plan->layout, kind, real, NULL);
        }
        if (kind == MOUNT_WRITE && type_of(real) == S_IFSOCK) {
            strings_add(&plan->layout->sockets, real);
        }
    }
    free(real);
}

static void open_each(struct plan *plan, const struct strings *paths, enum mount_kind kind,
                      enum author author)
{
    for (size_t index = 0; index < paths->count; index++) {
        open_path(plan, paths->items[index], kind, author);
    }
}

static void add_own(struct plan *plan)
{
    const struct strings *const mount_rules = &plan->sandbox_spec->mount_rules;
    const char *source = "";
    layout_put(plan->layout, MOUNT_PRIVATE, "/tmp", scratch_tmp());
    for (size_t index = 0; index < mount_rules->count; index++) {
        const char kind = mount_rules->items[index][0];
        const char *const path = mount_rules->items[index] + 1;
        if (kind == MOUNT_RULE_SOURCE) {
            source = path;
        } else if (kind == MOUNT_RULE_EXECUTABLE) {
            layout_put(plan->layout, MOUNT_SHARED, path, scratch_executable());
        } else if (kind == MOUNT_RULE_HOME || kind == MOUNT_RULE_SHARED) {
            char *const real = kind == MOUNT_RULE_SHARED || io_make_folders(source, 0700)
                                   ? realpath(source, NULL)
                                   : NULL;
            if (real == NULL) {
                sandbox_fail_to("open", source);
            }
            char *const home = kind == MOUNT_RULE_HOME ? find_trusted(plan, path, BY_USER) : NULL;
            layout_put(plan->layout, kind == MOUNT_RULE_HOME ? MOUNT_PRIVATE : MOUNT_SHARED,
                       home != NULL ? home : path, real);
            if (kind == MOUNT_RULE_SHARED) {
                strings_add(&plan->layout->sockets, path);
            }
            free(home);
            free(real);
        }
    }
}

static void add_links(struct plan *plan)
{
    for (size_t index = 0; index < plan->links.count; index++) {
        const char *const path = plan->links.items[index];
        char text[PATH_MAX] = "";
        if (!layout_shows(plan->layout, path) && readlink(path, text, sizeof text - 1) > 0) {
            layout_put(plan->layout, MOUNT_LINK, path, text);
        }
    }
}

static void guard(struct plan *plan, enum mount_kind kind, const char *path, const char *source)
{
    layout_put(plan->layout, kind, path, source)->guarded = true;
}

/* Keeps commands from changing where protected paths lead, or from having done so unseen. */
static void hold_ways(struct plan *plan, const struct resolved *resolved)
{
    for (size_t index = 0; index < resolved->closed.count; index++) {
        if (layout_lets_write(plan->layout, resolved->closed.items[index])) {
            sandbox_fail("cannot look at %s in order to protect it; make its folder readable",
                         resolved->closed.items[index]);
        }
    }
    for (size_t index = 0; index < resolved->links.count; index++) {
        if (layout_lets_write(plan->layout, resolved->links.items[index])) {
            guard(plan, MOUNT_HELD, resolved->links.items[index], NULL);
        }
    }
}

static void freeze_each(struct plan *plan, const struct strings *paths)
{
    for (size_t index = 0; index < paths->count; index++) {
        const char *const path = paths->items[index];
        /* It is read-only already if a rule opened it before the folder that holds it. */
        const struct mount *const above = layout_above(plan->layout, path);
        if (layout_lets_write(plan->layout, path) ||
            (layout_shows(plan->layout, path) && above != NULL && above->kind == MOUNT_WRITE)) {
            guard(plan, MOUNT_READ, path, NULL);
        }
    }
}

/* A rule may have opened something under a frozen folder before it opened the folder. */
static void close_under_frozen(struct plan *plan)
{
    for (size_t index = 0; index < plan->layout->count; index++) {
        struct mount *const mount = &plan->layout->mounts[index];
        if (mount->kind == MOUNT_WRITE && beneath_any(&plan->frozen.found, mount->path)) {
            mount->kind = MOUNT_READ;
        }
    }
}

static void hide(struct plan *plan, const struct strings *paths)
{
    for (size_t index = 0; index < paths->count; index++) {
        const char *const path = paths->items[index];
        if (layout_shows(plan->layout, path)) {
            layout_clear(plan->layout, path);
            guard(plan, MOUNT_MASK, path, scratch_empty(type_of(path) == S_IFDIR));
        }
    }
}

/* A right to connect holds for all that is mounted under a folder, so /tmp has it as a whole only
 * while nothing of the host's is there. */
static void finish_tmp(struct layout *layout)
{
    bool all_private = true;
    bool var_tmp_free = layout_covering(layout, "/var/tmp") == NULL;
    for (size_t index = 0; index < layout->count; index++) {
        const char *const path = layout->mounts[index].path;
        all_private &= path_beneath("/tmp", path) == NULL || !layout_shows(layout, path);
        var_tmp_free &= path_beneath("/var/tmp", path) == NULL;
    }
    if (all_private) {
        strings_add(&layout->sockets, "/tmp");
    } else {
        scratch_list_sockets(&layout->sockets);
    }
    if (var_tmp_free) {
        layout_put(layout, MOUNT_LINK, "/var/tmp", "/tmp");
    }
}

/* Only a folder that exists can be hidden, so one that commands could make is made first. */
static void make_own_folders(const struct plan *plan)
{
    struct strings own = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_OWN);
    for (size_t index = 0; plan->writable.found.count > 0 && index < own.count; index++) {
        char *const real = path_resolve_partly(own.items[index]);
        if (beneath_any(&plan->writable.found, real) && !io_make_folders(real, 0700)) {
            sandbox_fail_to("make", real);
        }
        free(real);
    }
    strings_free(&own);
}

static void find_limits(struct plan *plan, const char *root)
{
    struct strings hidden = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_DENY_READ);
    struct strings denied = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_DENY_WRITE);
    struct strings projects = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_PROJECT);
    scratch_list_secrets(&hidden);
    resolve_each(&hidden, PATH_PATTERN, &plan->hidden);
    resolve_each(&denied, PATH_PATTERN, &plan->denied);
    resolve_each(&projects, PATH_LITERAL, &plan->frozen);
    if (root != NULL) {
        git_find_needs(root, plan->homes.items[0], &plan->git);
        resolve_each(&plan->git.frozen, PATH_LITERAL, &plan->frozen);
        resolve_each(&plan->git.writable, PATH_LITERAL, &plan->writable);
        strings_take(&plan->git.reopened, text_format("%s/.sonbal/env", root));
    }
    if (root != NULL && beneath_any(&plan->hidden.found, root)) {
        sandbox_fail("a rule denies reading the whole workspace, %s; narrow it", root);
    }
    strings_free(&hidden);
    strings_free(&denied);
    strings_free(&projects);
}

void plan_layout(const struct task *task, struct layout *layout)
{
    /* Static, since exec frees it. A probe has no workspace, so that no workspace can fail it. */
    static struct plan plan;
    plan = (struct plan){.sandbox_spec = task->sandbox_spec, .layout = layout};
    const char *const root = task->options.kind != TASK_PROBE ? task->root.path : NULL;
    struct strings readable = sandbox_spec_paths(plan.sandbox_spec, MOUNT_RULE_READ);
    struct strings writable = sandbox_spec_paths(plan.sandbox_spec, MOUNT_RULE_WRITE);
    plan.homes = sandbox_spec_paths(plan.sandbox_spec, MOUNT_RULE_HOMES);
    resolve_each(&writable, PATH_LITERAL, &plan.writable);
    if (root != NULL) {
        strings_add(&plan.writable.found, root);
    }
    make_own_folders(&plan);
    find_limits(&plan, root);

    for (const char *const *folder = system_folders; *folder != NULL; folder++) {
        open_path(&plan, *folder, MOUNT_READ, BY_USER);
    }
    add_own(&plan);
    if (root != NULL) {
        open_path(&plan, root, MOUNT_WRITE, BY_WORKSPACE);
    }
    open_each(&plan, &writable, MOUNT_WRITE, BY_USER);
    open_each(&plan, &plan.git.writable, MOUNT_WRITE, BY_WORKSPACE);
    open_each(&plan, &readable, MOUNT_READ, BY_USER);
    open_each(&plan, &plan.git.readable, MOUNT_READ, BY_WORKSPACE);
    if (plan.sandbox_spec->namespace_count < NAMESPACE_COUNT) {
        open_path(&plan, "/etc/resolv.conf", MOUNT_READ, BY_USER);
    }
    add_links(&plan);

    freeze_each(&plan, &plan.frozen.found);
    close_under_frozen(&plan);
    open_each(&plan, &plan.git.reopened, MOUNT_WRITE, BY_WORKSPACE);
    freeze_each(&plan, &plan.frozen.found); /* Again, for what lies in the reopened folders. */
    freeze_each(&plan, &plan.denied.found);
    hold_ways(&plan, &plan.denied);
    hold_ways(&plan, &plan.frozen);
    hold_ways(&plan, &plan.hidden);
    hide(&plan, &plan.hidden.found);
    layout->forbidden = plan.git.forbidden;
    finish_tmp(layout);
    layout_finish(layout);
    strings_free(&readable);
    strings_free(&writable);
}
