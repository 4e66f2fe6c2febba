#include "runtime/sandbox/resolve.h"

#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STEPS_MAX = 16 * 1000 * 1000,
    NAMES_MAX = 512,
    FOLDER_LEVELS_MAX = 64,
    PROGRESS_STEPS = 1024
};

struct walk {
    const char *path;
    const struct resolve_options *options;
    struct resolved *resolved; /* NULL if only the last node is wanted. */
    bool follows_links;
    uint64_t spared_mark; /* On the nodes that this rule's exceptions name. */
    uint64_t found_mark;  /* Put on each node that is found. */
    unsigned steps;
    void *visits; /* For tsearch. */
};

/* How far one branch of a walk has come. */
struct branch {
    struct path_node *node;
    unsigned links;
    unsigned names;
    bool through_new_link;
};

/* A branch that has come to a wildcard, and what is left of the pattern after that. */
struct visit {
    struct branch branch;
    const char *rest;
};

static uint64_t marks;

static bool has_mark(const struct path_node *node, uint64_t mark)
{
    while (node != NULL && node->mark != mark) {
        node = node->parent;
    }
    return node != NULL;
}

static bool is_spared(const struct walk *walk, const struct path_node *node)
{
    return walk->spared_mark != 0 && has_mark(node, walk->spared_mark);
}

enum finding { FINDING_MATCH, FINDING_LINK, FINDING_CLOSED };

static void record(struct walk *walk, struct branch *branch, struct path_node *node,
                   enum finding finding)
{
    if (walk->resolved == NULL || is_spared(walk, node)) {
        return;
    }
    struct strings *const lists[] = {
        [FINDING_MATCH] = &walk->resolved->found,
        [FINDING_LINK] = &walk->resolved->links,
        [FINDING_CLOSED] = &walk->resolved->closed,
    };
    char *const path = path_node_path(node);
    const enum path_history history = walk->options->history != NULL && !branch->through_new_link
                                          ? walk->options->history(path)
                                          : PATH_NEW;
    branch->through_new_link |= finding == FINDING_LINK && history == PATH_NEW;
    if (history == PATH_EXPOSED) {
        free(path);
        return;
    }
    if (finding == FINDING_MATCH && walk->found_mark != 0) {
        node->mark = walk->found_mark;
    }
    strings_take(lists[finding], path);
}

/* Takes the next name off `*rest`. Returns false at the end of the path. */
static bool next_name(const char **rest, char name[NAME_MAX + 2])
{
    *rest += strspn(*rest, "/");
    const size_t length = strcspn(*rest, "/");
    const size_t kept = size_min(length, NAME_MAX + 1);
    memcpy(name, *rest, kept);
    name[kept] = '\0';
    *rest += length;
    return length > 0;
}

static bool step(struct walk *walk, struct branch *branch, const char *name);

/* Moves the branch to one of its folder's entries, and on to where that leads. */
static bool enter(struct walk *walk, struct branch *branch, struct path_node *node)
{
    if (node->error != 0) {
        if (node->error != ENOENT && node->error != ENOTDIR && strlen(node->name) <= NAME_MAX) {
            record(walk, branch, branch->node, FINDING_CLOSED);
        }
        return false;
    }
    if (node->link == NULL || !walk->follows_links) {
        branch->node = node;
        return true;
    }
    if (++branch->links > PATH_LINKS_MAX || is_spared(walk, node)) {
        return false;
    }
    record(walk, branch, node, FINDING_LINK);
    branch->node = node->link[0] == '/' ? path_cache_top() : branch->node;
    char name[NAME_MAX + 2];
    bool going = true;
    for (const char *rest = node->link; going && next_name(&rest, name);) {
        going = step(walk, branch, name);
    }
    return going;
}

static bool step(struct walk *walk, struct branch *branch, const char *name)
{
    if (!S_ISDIR(branch->node->mode)) {
        return false;
    }
    if (strcmp(name, "..") == 0) {
        branch->node = branch->node->parent != NULL ? branch->node->parent : branch->node;
        return true;
    }
    return strcmp(name, ".") == 0 || enter(walk, branch, path_node_child(branch->node, name));
}

static bool may_go_on(struct walk *walk)
{
    if (++walk->steps % PROGRESS_STEPS == 0) {
        path_cache_report_progress();
    }
    if (walk->steps > STEPS_MAX) {
        sandbox_fail("%s leads through too many names; narrow the rule, or remove those files",
                     walk->path);
    }
    return sandbox_failure() == NULL;
}

static int compare_visits(const void *first, const void *second)
{
    const struct visit *const one = first;
    const struct visit *const other = second;
    const uintptr_t keys[][2] = {
        {(uintptr_t)one->branch.node, (uintptr_t)other->branch.node},
        {(uintptr_t)one->rest, (uintptr_t)other->rest},
        {one->branch.links, other->branch.links},
        {one->branch.through_new_link, other->branch.through_new_link},
    };
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        if (keys[index][0] != keys[index][1]) {
            return keys[index][0] < keys[index][1] ? -1 : 1;
        }
    }
    return 0;
}

/* Many links can lead to one folder. If each had it searched again, a command could make the walk
 * exponentially long with a few of them. */
static bool is_first_visit(struct walk *walk, struct branch branch, const char *rest)
{
    struct visit *const visit = memory_allocate(sizeof *visit);
    *visit = (struct visit){branch, rest};
    struct visit *const *const slot = tsearch(visit, &walk->visits, compare_visits);
    if (slot == NULL) {
        memory_exhausted();
    }
    const bool is_first = *slot == visit;
    if (!is_first) {
        free(visit);
    }
    return is_first;
}

static void follow(struct walk *walk, struct branch branch, const char *rest);

static bool list(struct walk *walk, struct branch *branch, path_selection selection)
{
    if (!S_ISDIR(branch->node->mode) || sandbox_failure() != NULL) {
        return false;
    }
    const bool listed = path_node_list(branch->node, selection);
    if (!listed) {
        record(walk, branch, branch->node, FINDING_CLOSED);
    }
    return listed;
}

static void follow_if_fitting(struct walk *walk, struct branch branch, struct path_node *node,
                              const char *pattern, const char *rest)
{
    if (may_go_on(walk) && path_name_fits(pattern, node->name)) {
        path_node_look(node);
        if (enter(walk, &branch, node)) {
            follow(walk, branch, rest);
        }
    }
}

enum visibility { INVISIBLE, ON_THE_WAY, VISIBLE };

static enum visibility visibility_of(const struct walk *walk, const struct path_node *folder)
{
    const struct strings *const visible = walk->options->visible;
    char *const path = path_node_path(folder);
    enum visibility visibility = path_beneath_any(visible, path) ? VISIBLE : INVISIBLE;
    for (size_t index = 0; visibility == INVISIBLE && index < visible->count; index++) {
        visibility = path_beneath(path, visible->items[index]) != NULL ? ON_THE_WAY : INVISIBLE;
    }
    free(path);
    return visibility;
}

/* What follows a `**`. */
struct search {
    const char *pattern;
    const char *rest;
    path_selection selection;
};

static void search_below(struct walk *walk, struct branch branch, const struct search *search,
                         enum visibility visibility, unsigned level)
{
    visibility = visibility == VISIBLE ? VISIBLE : visibility_of(walk, branch.node);
    if (visibility == INVISIBLE) {
        return;
    }
    if (level > FOLDER_LEVELS_MAX) {
        record(walk, &branch, branch.node, FINDING_CLOSED);
        return;
    }
    if (!list(walk, &branch, search->selection)) {
        return;
    }
    struct path_node *child = NULL;
    LIST_FOREACH(child, &branch.node->children, sibling)
    {
        follow_if_fitting(walk, branch, child, search->pattern, search->rest);
        path_node_look(child);
        struct branch below = branch;
        if ((S_ISDIR(child->mode) || child->error != 0) && enter(walk, &below, child)) {
            search_below(walk, below, search, visibility, level + 1);
        }
    }
}

/* Takes the first name that is not `**` off `*rest`. Returns false if there is none. */
static bool next_sought_name(const char **rest, char name[NAME_MAX + 2])
{
    bool found = next_name(rest, name);
    while (found && (strcmp(name, "**") == 0 || strcmp(name, ".") == 0)) {
        found = next_name(rest, name);
    }
    return found;
}

static void follow(struct walk *walk, struct branch branch, const char *rest)
{
    char name[NAME_MAX + 2];
    bool more = next_name(&rest, name);
    while (more && !(walk->options->has_wildcards && path_name_fits_others(name))) {
        if (!step(walk, &branch, name)) {
            return;
        }
        more = next_name(&rest, name);
    }
    const bool is_deep = more && strcmp(name, "**") == 0;
    if (!more || (is_deep && !next_sought_name(&rest, name))) {
        record(walk, &branch, branch.node, FINDING_MATCH);
    } else if (++branch.names > NAMES_MAX) {
        sandbox_fail("%s has too many wildcards; use ** in their place", walk->path);
    } else if (!is_first_visit(walk, branch, rest)) {
        return;
    } else if (is_deep) {
        const struct search search = {
            .pattern = name,
            .rest = rest,
            .selection = PATH_SELECT_FOLDERS | walk->options->sought | path_cache_select(name),
        };
        search_below(walk, branch, &search, ON_THE_WAY, 0);
    } else if (list(walk, &branch, path_cache_select(name))) {
        struct path_node *child = NULL;
        LIST_FOREACH(child, &branch.node->children, sibling)
        {
            follow_if_fitting(walk, branch, child, name, rest);
        }
    }
}

path_selection resolve_sought_by(const char *pattern)
{
    const char *rest = strstr(pattern, "/**/");
    char name[NAME_MAX + 2];
    return rest != NULL && next_sought_name(&rest, name) ? path_cache_select(name) : 0;
}

/* Marks the nodes that the exceptions name, adds their paths, and returns the mark. */
static uint64_t mark_exceptions(const struct resolve_options *options, struct resolved *excepted)
{
    const struct resolve_options plain = {
        .has_wildcards = true, .visible = options->visible, .sought = options->sought};
    struct walk walk = {.options = &plain, .resolved = excepted, .found_mark = ++marks};
    for (size_t index = 0; index < options->exceptions->count; index++) {
        walk.path = options->exceptions->items[index];
        follow(&walk, (struct branch){.node = path_cache_top()}, walk.path);
    }
    tdestroy(walk.visits, free);
    return walk.found_mark;
}

void resolve(const char *path, const struct resolve_options *options, struct resolved *resolved)
{
    static const struct resolve_options literal;
    struct walk walk = {path, options != NULL ? options : &literal, resolved, true, 0, 0, 0, NULL};
    struct resolved excepted = {0};
    if (walk.options->exceptions != NULL && walk.options->exceptions->count > 0) {
        walk.spared_mark = mark_exceptions(walk.options, &excepted);
        walk.found_mark = ++marks;
    }
    follow(&walk, (struct branch){.node = path_cache_top()}, path);
    tdestroy(walk.visits, free);
    for (size_t index = 0; index < excepted.found.count; index++) {
        const struct path_node *const node = resolve_entry(excepted.found.items[index]);
        if (node != NULL && node->link == NULL && has_mark(node, walk.found_mark)) {
            strings_add(&resolved->spared, excepted.found.items[index]);
        }
    }
    resolved_free(&excepted);
}

void resolved_free(struct resolved *resolved)
{
    strings_free(&resolved->found);
    strings_free(&resolved->links);
    strings_free(&resolved->closed);
    strings_free(&resolved->spared);
}

static struct path_node *find(const char *path, bool follow_last)
{
    struct walk walk = {.path = path};
    struct branch branch = {.node = path_cache_top()};
    char name[NAME_MAX + 2];
    bool going = true;
    for (const char *rest = path; going && next_name(&rest, name);) {
        walk.follows_links = follow_last || *rest != '\0';
        going = step(&walk, &branch, name);
    }
    return going ? branch.node : NULL;
}

struct path_node *resolve_node(const char *path)
{
    return find(path, true);
}

struct path_node *resolve_entry(const char *path)
{
    return find(path, false);
}

bool resolve_exists(const char *path)
{
    return resolve_entry(path) != NULL;
}

int open_exactly(int folder, const char *path, int flags)
{
    const struct open_how how = {.flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
                                 .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

/* In sorted order, such a folder holds the middle path. */
char *find_fullest_folder(struct strings *paths)
{
    strings_sort(paths);
    char *const folder = memory_copy_text(paths->items[paths->count / 2]);
    for (size_t held = 0; held <= paths->count / 2;) {
        *strrchr(folder, '/') = '\0';
        held = 0;
        for (size_t index = 0; index < paths->count; index++) {
            held += path_beneath(folder, paths->items[index]) != NULL;
        }
    }
    return folder;
}
