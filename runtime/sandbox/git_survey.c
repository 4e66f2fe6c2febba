#include "runtime/sandbox/git_survey.h"

#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* How many levels are searched in what a rule opens, which may be a huge cache. */
enum { WRITABLE_LEVELS = 3, READABLE_LEVELS = 1, ALL_LEVELS = PATH_MAX };

struct walk {
    const struct git_places *places;
    struct git_survey *survey;
    path_selection selection;
    bool is_writable;
};

static bool has(struct path_node *folder, const char *name)
{
    return path_node_child(folder, name)->error == 0;
}

/* This is git's own test, less what it asks of the contents. */
static bool looks_like_git_folder(struct path_node *folder)
{
    return has(folder, "commondir") || (has(folder, "objects") && has(folder, "refs"));
}

static bool leads_astray(const struct walk *walk, const char *path)
{
    struct resolved resolved = {0};
    resolve(path, NULL, &resolved);
    strings_extend(&resolved.links, &resolved.found);
    strings_extend(&resolved.links, &resolved.closed);
    const struct path_node *const homes = resolve_node(walk->places->homes);
    char *const state = homes != NULL ? path_node_path(homes->parent) : memory_copy_text("/proc");
    bool astray = false;
    for (size_t index = 0; index < resolved.links.count; index++) {
        astray |= path_beneath("/proc", resolved.links.items[index]) != NULL ||
                  path_beneath(state, resolved.links.items[index]) != NULL;
    }
    free(state);
    resolved_free(&resolved);
    return astray;
}

/* `entry` is a `.git` that is a file or a link. */
static void follow(const struct walk *walk, const struct path_node *entry)
{
    char *const top = path_node_path(entry->parent);
    char *const path = path_node_path(entry);
    char *const named = git_read_pointer(top, ".git");
    struct path_node *const target = resolve_node(named != NULL ? named : path);
    if (leads_astray(walk, path) || (named != NULL && leads_astray(walk, named))) {
        strings_add(&walk->survey->stray, path);
    } else if (target != NULL && S_ISDIR(target->mode) && looks_like_git_folder(target)) {
        char *const real = path_node_path(target);
        if (path_beneath_any(&walk->places->writable, real)) {
            strings_add(&walk->survey->in_use, real);
        }
        free(real);
    }
    free(named);
    free(path);
    free(top);
}

static bool is_beside(const struct walk *walk, const struct path_node *folder)
{
    if (walk->places->beside.count == 0) {
        return false;
    }
    char *const path = path_node_path(folder);
    const bool beside = strings_contain(&walk->places->beside, path);
    free(path);
    return beside;
}

/* `is_inner` says that the folder lies where a repository keeps its submodules or worktrees. */
static void search(const struct walk *walk, struct path_node *folder, int levels, bool is_inner)
{
    path_cache_report_progress();
    if (sandbox_failure() != NULL || is_beside(walk, folder) ||
        !path_node_list(folder, walk->selection)) {
        return;
    }
    /* HEAD is known by its name alone. Looking at it would make each checkout count as a change. */
    bool has_head = false;
    struct path_node *child = NULL;
    LIST_FOREACH(child, &folder->children, sibling)
    {
        has_head |= strcmp(child->name, "HEAD") == 0 && (!child->looked || child->error == 0);
    }
    const bool is_named = strcmp(folder->name, ".git") == 0;
    const bool is_git = is_named || (has_head && looks_like_git_folder(folder));
    const bool in_use = is_git && (is_named || is_inner || has(folder, "worktrees"));
    if (is_git) {
        strings_take(!walk->is_writable ? &walk->survey->read_only
                     : in_use           ? &walk->survey->in_use
                                        : &walk->survey->bare,
                     path_node_path(folder));
    }
    LIST_FOREACH(child, &folder->children, sibling)
    {
        if (strcmp(child->name, "HEAD") == 0 && is_git) {
            continue;
        }
        path_node_look(child);
        const bool is_marker = strcmp(child->name, ".git") == 0;
        const bool holds_inner = in_use && (strcmp(child->name, "modules") == 0 ||
                                            strcmp(child->name, "worktrees") == 0);
        if (S_ISDIR(child->mode) && (levels > 0 || is_marker || holds_inner)) {
            search(walk, child, holds_inner && walk->is_writable ? ALL_LEVELS : levels - 1,
                   holds_inner || (is_inner && !is_git));
        } else if (is_marker && child->error == 0 && walk->is_writable) {
            follow(walk, child);
        }
    }
}

/* Sorts a list, and drops repeats and what the sorted `other` has. */
static void tidy(struct strings *paths, const struct strings *other)
{
    struct strings kept = {0};
    strings_sort(paths);
    for (size_t index = 0; index < paths->count; index++) {
        const char *const path = paths->items[index];
        if ((index == 0 || strcmp(path, paths->items[index - 1]) != 0) &&
            !strings_sorted_contain(other, path)) {
            strings_add(&kept, path);
        }
    }
    strings_free(paths);
    *paths = kept;
}

static void search_each(struct walk *walk, const struct strings *places, int levels)
{
    for (size_t index = 0; index < places->count; index++) {
        const char *const path = places->items[index];
        struct path_node *const node = resolve_node(path);
        const bool is_root = strcmp(path, walk->places->root) == 0;
        const bool is_common =
            walk->places->common != NULL && strcmp(path, walk->places->common) == 0;
        if (node != NULL && S_ISDIR(node->mode) &&
            (walk->is_writable || !path_beneath_any(&walk->places->writable, path))) {
            search(walk, node, is_root || is_common ? ALL_LEVELS : levels, false);
        }
    }
}

void git_survey_take(const struct git_places *places, struct git_survey *survey)
{
    const struct strings none = {0};
    struct walk walk = {
        .places = places,
        .survey = survey,
        .selection = PATH_SELECT_FOLDERS | path_cache_select(".git") | path_cache_select("HEAD"),
        .is_writable = true,
    };
    search_each(&walk, &places->writable, WRITABLE_LEVELS);
    walk.is_writable = false;
    search_each(&walk, &places->readable, READABLE_LEVELS);
    tidy(&survey->in_use, &none);
    tidy(&survey->bare, &survey->in_use);
    tidy(&survey->read_only, &survey->in_use);
    tidy(&survey->stray, &none);
}

void git_survey_free(struct git_survey *survey)
{
    strings_free(&survey->in_use);
    strings_free(&survey->bare);
    strings_free(&survey->read_only);
    strings_free(&survey->stray);
}
