#include "runtime/sandbox/plan.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/bubblewrap.h"
#include "runtime/sandbox/denials.h"
#include "runtime/sandbox/etc_secrets.h"
#include "runtime/sandbox/excess.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_guard.h"
#include "runtime/sandbox/homes.h"
#include "runtime/sandbox/name_files.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/scratch.h"
#include "runtime/sandbox/strays.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Past this, what commands made is left out, so that the user always has room for some more. */
enum { COMMANDS_MOUNTS_MAX = MOUNTS_MAX - 100 };

struct plan {
    const char *root;
    const struct sandbox_spec *sandbox_spec;
    enum plan_purpose purpose;
    struct layout *layout;
    const struct git_needs *git;
    struct strings homes;     /* One folder, or none for a trial. */
    struct resolved writable; /* All that commands might change. */
    struct resolved visible;  /* All that they might see. */
    struct denials hidden;    /* By a rule, or because it is Sonbal's own. */
    struct denials denied;    /* For writing, by a rule. */
    struct denials frozen;    /* What git and Sonbal will act on, outside the sandbox. */
    struct strings links;     /* Those that lead to what was opened. */
};

static void resolve_each(const struct strings *paths, struct resolved *resolved)
{
    for (size_t index = 0; index < paths->count; index++) {
        resolve(paths->items[index], NULL, resolved);
    }
}

static void resolve_rules(const struct plan *plan, enum mount_rule_kind kind,
                          struct resolved *resolved)
{
    struct strings paths = sandbox_spec_paths(plan->sandbox_spec, kind);
    resolve_each(&paths, resolved);
    strings_free(&paths);
}

static mode_t type_of(const char *path)
{
    const struct path_node *const node = resolve_entry(path);
    return node != NULL ? node->mode & S_IFMT : 0;
}

/* Who named a path. A link is followed only for the user, and only where no command wrote. */
enum author { BY_USER, BY_WORKSPACE };

static bool commands_could_make(const struct plan *plan, const char *link)
{
    return path_beneath_any(&plan->writable.found, link) ||
           (plan->homes.count > 0 && homes_cover_by(plan->homes.items[0], link, resolve_exists));
}

/* Returns the real path, or NULL if it is missing, or if commands could have chosen it. */
static char *find_trusted(struct plan *plan, const char *path, enum author author)
{
    struct resolved resolved = {0};
    resolve(path, NULL, &resolved);
    bool trusted = resolved.found.count > 0;
    for (size_t index = 0; index < resolved.links.count; index++) {
        trusted =
            trusted && author == BY_USER && !commands_could_make(plan, resolved.links.items[index]);
    }
    if (trusted) {
        strings_extend(&plan->links, &resolved.links);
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
    } else if (real != NULL && !denials_cover(&plan->hidden, real)) {
        kind = denials_cover(&plan->denied, real) ? MOUNT_READ : kind;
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

static void open_by_rules(struct plan *plan, enum mount_rule_kind mount_rule, enum mount_kind kind)
{
    struct strings paths = sandbox_spec_paths(plan->sandbox_spec, mount_rule);
    open_each(plan, &paths, kind, BY_USER);
    strings_free(&paths);
}

static void make_folder(const struct plan *plan, const char *path)
{
    if (resolve_node(path) != NULL) {
        return;
    }
    errno = ENOENT;
    if (plan->purpose != PLAN_FOR_TASK || !io_make_folders(path, 0700)) {
        sandbox_fail_to("make", path);
    }
    path_cache_refresh();
}

/* Only a folder that exists can be protected, so one that commands could make is made first. */
static void make_own_folders(const struct plan *plan)
{
    const struct strings *const mount_rules = &plan->sandbox_spec->mount_rules;
    for (size_t index = 0; index < mount_rules->count; index++) {
        const char *const path = mount_rules->items[index] + 1;
        if (mount_rules->items[index][0] == MOUNT_RULE_HOME) {
            make_folder(plan, mount_rules->items[index - 1] + 1);
        } else if (mount_rules->items[index][0] == MOUNT_RULE_OWN && resolve_node(path) == NULL) {
            char *const real = path_resolve_partly(path);
            if (path_beneath_any(&plan->writable.found, real)) {
                make_folder(plan, real);
            }
            free(real);
        }
    }
}

static void add_from_source(struct plan *plan, enum mount_rule_kind kind, const char *path,
                            const char *source)
{
    const struct path_node *const node = resolve_node(source);
    if (node == NULL) {
        errno = ENOENT;
        sandbox_fail_to("open", source);
        return;
    }
    char *const real = path_node_path(node);
    char *const home = kind == MOUNT_RULE_HOME ? find_trusted(plan, path, BY_USER) : NULL;
    layout_put(plan->layout, kind == MOUNT_RULE_SHARED ? MOUNT_SHARED : MOUNT_PRIVATE,
               home != NULL ? home : path, real);
    if (kind == MOUNT_RULE_SHARED) {
        strings_add(&plan->layout->sockets, path);
    }
    free(home);
    free(real);
}

static void add_own(struct plan *plan)
{
    const struct strings *const mount_rules = &plan->sandbox_spec->mount_rules;
    layout_put(plan->layout, MOUNT_PRIVATE, "/tmp", scratch_tmp());
    for (size_t index = 0; index < mount_rules->count; index++) {
        const enum mount_rule_kind kind = (enum mount_rule_kind)mount_rules->items[index][0];
        const char *const path = mount_rules->items[index] + 1;
        if (kind == MOUNT_RULE_EXECUTABLE) {
            layout_put(plan->layout, MOUNT_SHARED, path, scratch_executable());
        } else if (kind == MOUNT_RULE_HOME || kind == MOUNT_RULE_PRIVATE ||
                   kind == MOUNT_RULE_SHARED) {
            add_from_source(plan, kind, path, mount_rules->items[index - 1] + 1);
        }
    }
}

static void add_links(struct plan *plan)
{
    for (size_t index = 0; index < plan->links.count; index++) {
        const char *const path = plan->links.items[index];
        if (!layout_shows(plan->layout, path)) {
            layout_put(plan->layout, MOUNT_LINK, path, resolve_entry(path)->link);
        }
    }
}

/* Calls `protect` for each path of one list of each rule. */
enum rule_list { LIST_FOUND, LIST_LINKS, LIST_CLOSED, LIST_SPARED };

static void for_each(struct plan *plan, const struct denials *denials, enum rule_list list,
                     void (*protect)(struct plan *plan, const char *path))
{
    for (size_t rule = 0; rule < denials->count; rule++) {
        const struct resolved *const resolved = &denials->rules[rule];
        const struct strings *const lists[] = {&resolved->found, &resolved->links,
                                               &resolved->closed, &resolved->spared};
        for (size_t index = 0; !plan->layout->overflowed && index < lists[list]->count; index++) {
            protect(plan, lists[list]->items[index]);
        }
    }
}

static void freeze(struct plan *plan, const char *path)
{
    /* It is read-only already if a rule opened it before the folder that holds it. */
    const struct mount *const above = layout_above(plan->layout, path);
    if (layout_lets_write(plan->layout, path) ||
        (layout_shows(plan->layout, path) && above != NULL && above->kind == MOUNT_WRITE)) {
        layout_guard(plan->layout, MOUNT_READ, path, NULL);
    }
}

/* A rule may have opened something under a frozen folder before it opened the folder. */
static void close_under_frozen(struct plan *plan)
{
    for (size_t index = 0; index < plan->layout->count; index++) {
        struct mount *const mount = &plan->layout->mounts[index];
        if (mount->kind == MOUNT_WRITE && denials_cover(&plan->frozen, mount->path)) {
            mount->kind = MOUNT_READ;
        }
    }
}

/* An exception gets a mount of its own before its folder is covered, and so stays as it is. */
static void keep_as_it_is(struct plan *plan, const char *path)
{
    const struct mount *const covering = layout_covering(plan->layout, path);
    if (layout_shows(plan->layout, path) && strcmp(covering->path, path) != 0) {
        layout_put(plan->layout, covering->kind, path, NULL);
    }
}

static void keep_writable(struct plan *plan, const char *path)
{
    if (!denials_cover(&plan->denied, path)) {
        keep_as_it_is(plan, path);
    }
}

static void keep_visible(struct plan *plan, const char *path)
{
    if (!denials_cover(&plan->hidden, path)) {
        keep_as_it_is(plan, path);
    }
}

/* Keeps commands from changing where a protected path leads. */
static void hold_link(struct plan *plan, const char *path)
{
    if (layout_lets_write(plan->layout, path)) {
        layout_guard(plan->layout, MOUNT_HELD, path, NULL);
    }
}

/* Whether the path lies in an exception that stays visible inside the hidden `folder`. */
static bool is_spared(const struct plan *plan, const char *folder, const char *path)
{
    for (size_t rule = 0; rule < plan->hidden.count; rule++) {
        const struct strings *const spared = &plan->hidden.rules[rule].spared;
        for (size_t index = 0; index < spared->count; index++) {
            const char *const exception = spared->items[index];
            if (path_beneath(exception, path) != NULL && path_beneath(folder, exception) != NULL &&
                !denials_cover(&plan->hidden, exception)) {
                return true;
            }
        }
    }
    return false;
}

static void hide(struct plan *plan, const char *path)
{
    struct layout *const layout = plan->layout;
    if (!layout_shows(layout, path)) {
        return;
    }
    const bool is_folder = type_of(path) == S_IFDIR;
    for (size_t index = is_folder ? layout->count : 0; index-- > 0;) {
        const char *const inner = layout->mounts[index].path;
        if (path_beneath(path, inner) != NULL && !is_spared(plan, path, inner)) {
            layout_remove(layout, index);
        }
    }
    layout_guard(layout, MOUNT_MASK, path, scratch_cover(is_folder));
}

/* Nothing is known of what such a folder holds, so none of it is shown. */
static void hide_closed(struct plan *plan, const char *path)
{
    if (!layout_lets_write(plan->layout, path)) {
        return;
    }
    if (path_beneath(path, plan->root) != NULL) {
        sandbox_fail("cannot look in %s in order to protect its files; make it readable", path);
    }
    hide(plan, path);
}

/* A right to connect holds for all that is mounted under a folder, so /tmp has it as a whole only
 * while nothing of the host's is there. */
static void finish_tmp(struct layout *layout)
{
    bool tmp_shows_host = false;
    bool var_tmp_free = layout_covering(layout, "/var/tmp") == NULL;
    for (size_t index = 0; index < layout->count; index++) {
        const char *const path = layout->mounts[index].path;
        tmp_shows_host |= path_beneath("/tmp", path) != NULL && layout_shows(layout, path);
        var_tmp_free &= path_beneath("/var/tmp", path) == NULL;
    }
    if (!tmp_shows_host) {
        strings_add(&layout->sockets, "/tmp");
    }
    if (var_tmp_free) {
        layout_put(layout, MOUNT_LINK, "/var/tmp", "/tmp");
    }
}

static void find_reach(struct plan *plan)
{
    resolve_rules(plan, MOUNT_RULE_WRITE, &plan->writable);
    if (plan->root != NULL) {
        strings_add(&plan->writable.found, plan->root);
        make_own_folders(plan);
        resolve_each(&plan->git->writable, &plan->writable);
    }
    for (const char *const *folder = system_folders; *folder != NULL; folder++) {
        resolve(*folder, NULL, &plan->visible);
    }
    resolve_rules(plan, MOUNT_RULE_READ, &plan->visible);
    strings_extend(&plan->visible.found, &plan->writable.found);
}

static void find_limits(struct plan *plan, enum path_history (*history)(const char *path))
{
    struct resolve_options options = {.visible = &plan->visible.found, .history = history};
    for (size_t index = 0; index < plan->sandbox_spec->mount_rules.count; index++) {
        options.sought |= resolve_sought_by(plan->sandbox_spec->mount_rules.items[index]);
    }
    struct strings projects = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_PROJECT);
    denials_add_rules(&plan->hidden, plan->sandbox_spec, MOUNT_RULE_DENY_READ, options);
    denials_add_paths(&plan->hidden, etc_secrets(), options);
    denials_add_rules(&plan->denied, plan->sandbox_spec, MOUNT_RULE_DENY_WRITE, options);
    /* The policy's own folder and git's files are protected whoever made them. */
    options.history = NULL;
    denials_add_paths(&plan->hidden, &plan->git->hidden, options);
    denials_add_paths(&plan->frozen, &plan->git->frozen, options);
    denials_add_paths(&plan->frozen, &projects, options);
    strings_free(&projects);
    if (plan->root != NULL && denials_cover(&plan->hidden, plan->root)) {
        sandbox_fail("a rule denies reading the whole workspace, %s; narrow it", plan->root);
    }
}

static void forget_limits(struct plan *plan)
{
    denials_free(&plan->hidden);
    denials_free(&plan->denied);
    denials_free(&plan->frozen);
    strings_free(&plan->links);
}

static void add_aliases(struct plan *plan)
{
    struct strings aliases = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_ALIAS);
    for (size_t index = 0; index < aliases.count; index++) {
        if (resolve_node(aliases.items[index]) == resolve_node(plan->root)) {
            free(find_trusted(plan, aliases.items[index], BY_USER));
        }
    }
    strings_free(&aliases);
}

static void add_name_files(struct plan *plan)
{
    if (plan->sandbox_spec->has_host_network) {
        open_path(plan, name_file_place(NAME_FILE_RESOLVER), MOUNT_READ, BY_USER);
        return;
    }
    for (enum name_file file = 0; file < NAME_FILE_COUNT; file++) {
        char *const real = find_trusted(plan, name_file_place(file), BY_USER);
        if (real != NULL && type_of(real) == S_IFREG && !denials_cover(&plan->hidden, real)) {
            layout_put(plan->layout, MOUNT_SHARED, real, name_file_source(file));
        }
        free(real);
    }
}

static void open_places(struct plan *plan)
{
    for (const char *const *folder = system_folders; *folder != NULL; folder++) {
        open_path(plan, *folder, MOUNT_READ, BY_USER);
    }
    add_own(plan);
    if (plan->root != NULL) {
        open_path(plan, plan->root, MOUNT_WRITE, BY_WORKSPACE);
        add_aliases(plan);
    }
    open_by_rules(plan, MOUNT_RULE_WRITE, MOUNT_WRITE);
    open_each(plan, &plan->git->writable, MOUNT_WRITE, BY_WORKSPACE);
    open_by_rules(plan, MOUNT_RULE_READ, MOUNT_READ);
    add_name_files(plan);
    add_links(plan);
}

/* The next root's namespaces are made by running it outside. */
static void check_bubblewrap(const struct plan *plan)
{
    struct strings named = sandbox_spec_paths(plan->sandbox_spec, MOUNT_RULE_BUBBLEWRAP);
    char *const path = bubblewrap_find(named.count > 0 ? named.items[0] : "");
    struct resolved resolved = {0};
    if (path != NULL) {
        resolve(path, NULL, &resolved);
    }
    strings_extend(&resolved.found, &resolved.links);
    for (size_t index = 0; index < resolved.found.count; index++) {
        if (layout_lets_write(plan->layout, resolved.found.items[index])) {
            sandbox_fail("commands could change bubblewrap, at %s; install it somewhere else",
                         path);
        }
    }
    resolved_free(&resolved);
    free(path);
    strings_free(&named);
}

static void reopen_environment(struct plan *plan)
{
    if (plan->root != NULL) {
        char *const path = text_format("%s/.sonbal/env", plan->root);
        open_path(plan, path, MOUNT_WRITE, BY_WORKSPACE);
        free(path);
    }
}

static void lay_out(struct plan *plan, enum path_history (*history)(const char *path))
{
    const struct denials *const all[] = {&plan->denied, &plan->frozen, &plan->hidden};
    find_limits(plan, history);
    open_places(plan);
    git_needs_cover(plan->git, &plan->hidden, &plan->denied, plan->layout);
    for_each(plan, &plan->frozen, LIST_FOUND, freeze);
    close_under_frozen(plan);
    reopen_environment(plan);
    /* Again, for what lies in the reopened folder. */
    for_each(plan, &plan->frozen, LIST_FOUND, freeze);
    for_each(plan, &plan->denied, LIST_SPARED, keep_writable);
    for_each(plan, &plan->denied, LIST_FOUND, freeze);
    for (size_t index = 0; index < COUNT_OF(all); index++) {
        for_each(plan, all[index], LIST_LINKS, hold_link);
        for_each(plan, all[index], LIST_CLOSED, hide_closed);
    }
    for_each(plan, &plan->hidden, LIST_SPARED, keep_visible);
    for_each(plan, &plan->hidden, LIST_FOUND, hide);
    git_needs_finish(plan->git, plan->root, plan->layout);
    finish_tmp(plan->layout);
    layout_finish(plan->layout);
    if (plan->root != NULL) {
        strays_close_folders(plan->layout, plan->root);
    }
    check_bubblewrap(plan);
}

static struct strings list_protected(const struct plan *plan)
{
    struct strings paths = {0};
    denials_list(&plan->hidden, &paths);
    denials_list(&plan->denied, &paths);
    denials_list(&plan->frozen, &paths);
    return paths;
}

/* Lays the sandbox out again without what commands have made, if that is why it is so large. */
static void reduce(struct plan *plan, const char *record)
{
    struct strings all = list_protected(plan);
    for (size_t index = 0; index < plan->layout->count; index++) {
        strings_add(&all, plan->layout->mounts[index].path);
    }
    char *const folder = find_fullest_folder(&all);
    const size_t before = all.count - plan->layout->count;
    strings_free(&all);
    if (excess_recall(record, plan->sandbox_spec, &plan->writable.found)) {
        forget_limits(plan);
        layout_free(plan->layout);
        lay_out(plan, excess_history_of);
        all = list_protected(plan);
        if (all.count < before) {
            plan->layout->remark = text_format(
                "The sandbox does not protect %zu paths that fit a deny rule, mostly in %s: they "
                "appeared while commands ran, and are too many. Remove them.",
                before - all.count, folder);
        }
        strings_free(&all);
    }
    if (plan->layout->overflowed) {
        sandbox_fail("the rules need more than %d mounts, mostly in %s/; name a folder in place of "
                     "the files in it, or give the rule an \"except\"",
                     MOUNTS_MAX, folder);
    }
    free(folder);
}

void plan_layout(const char *root, const struct sandbox_spec *sandbox_spec,
                 enum plan_purpose purpose, struct layout *layout)
{
    struct plan plan = {.root = root,
                        .sandbox_spec = sandbox_spec,
                        .purpose = purpose,
                        .layout = layout,
                        .git = git_guard_needs(),
                        .homes = sandbox_spec_paths(sandbox_spec, MOUNT_RULE_HOMES)};
    find_reach(&plan);
    lay_out(&plan, NULL);
    if (root != NULL && sandbox_failure() == NULL) {
        char *const home = homes_locate(plan.homes.items[0], root);
        char *const record = text_format("%s.excess", home);
        if (layout->count > COMMANDS_MOUNTS_MAX) {
            reduce(&plan, record);
        }
        if (sandbox_failure() == NULL) {
            excess_remember(record, sandbox_spec, list_protected(&plan), &plan.writable.found,
                            layout->remark != NULL);
        }
        free(record);
        free(home);
    }
    forget_limits(&plan);
    strings_free(&plan.homes);
    resolved_free(&plan.writable);
    resolved_free(&plan.visible);
}
