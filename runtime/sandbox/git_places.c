#include "runtime/sandbox/git_places.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/pointer.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/homes.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* What git keeps at the top of a repository. */
static const char *const git_names[] = {
    "*HEAD",    "*.lock",      "BISECT_*", "branches",     "common",    "commondir", "config",
    "config.*", "description", "gc.*",     "hooks",        "index",     "info",      "lfs",
    "logs",     "modules",     "objects",  "packed-refs*", "refs",      "reftable",  "remotes",
    "rr-cache", "shallow*",    "sonbal",   ".sonbal-*",    "worktrees",
};

bool git_is_elsewhere(const struct git_places *places, const char *path)
{
    return !path_beneath_any(&places->writable, path) || path_beneath_any(&places->beside, path);
}

bool git_path_is_relative(const char *value)
{
    return value[0] != '\0' && value[0] != '/' && value[0] != '~';
}

struct path_node *git_find_entry(const char *folder, const char *name, mode_t type)
{
    char *const path = text_format("%s/%s", folder, name);
    struct path_node *const node = resolve_node(path);
    free(path);
    return node != NULL && (node->mode & S_IFMT) == type ? node : NULL;
}

struct path_node *git_watch_entry(const char *folder, const char *name)
{
    char *const path = text_format("%s/%s", folder, name);
    struct path_node *const node = resolve_entry(path);
    if (node != NULL && S_ISREG(node->mode)) {
        path_node_depend_on_contents(node);
    }
    free(path);
    return node;
}

char *git_read_pointer(const char *folder, const char *name)
{
    struct path_node *const node = git_find_entry(folder, name, S_IFREG);
    if (node == NULL) {
        return NULL;
    }
    path_node_depend_on_contents(node);
    char *const path = path_node_path(node);
    struct buffer text = {0};
    char *target = NULL;
    if (!io_read_file(AT_FDCWD, path, O_NOFOLLOW, GIT_POINTER_BYTES_MAX, &text)) {
        sandbox_fail_if_unsure(path);
    } else {
        target = git_pointer_parse(folder, name, buffer_text(&text));
    }
    buffer_free(&text);
    free(path);
    return target;
}

char *git_follow_pointer(const char *folder, const char *name)
{
    char *const spelled = git_read_pointer(folder, name);
    const struct path_node *const real = spelled != NULL ? resolve_node(spelled) : NULL;
    free(spelled);
    return real != NULL ? path_node_path(real) : NULL;
}

char *git_find_worktree_file(const char *git_folder)
{
    char *const file = git_follow_pointer(git_folder, "gitdir");
    char *const top = file != NULL ? path_parent(file) : NULL;
    char *const back = top != NULL && strcmp(path_last_name(file), ".git") == 0
                           ? git_follow_pointer(top, ".git")
                           : NULL;
    const bool agree = back != NULL && strcmp(back, git_folder) == 0;
    free(back);
    free(top);
    if (!agree) {
        free(file);
    }
    return agree ? file : NULL;
}

/* Commands can make any folder of their root look like a repository, but for its name. */
static bool is_repository(const char *folder, const char *homes)
{
    const char *const suffix = strrchr(folder, '.');
    const bool named =
        strstr(folder, "/.git/modules/") != NULL ||
        (suffix != NULL && (strcmp(suffix, ".git") == 0 || strcmp(suffix, ".bare") == 0));
    return git_find_entry(folder, "objects", S_IFDIR) != NULL &&
           git_find_entry(folder, "HEAD", S_IFREG) != NULL &&
           git_find_entry(folder, "config", S_IFREG) != NULL &&
           (named || !homes_cover_by(homes, folder, resolve_exists));
}

/* A linked worktree's git folder is COMMON/worktrees/NAME. Commands may have written the file that
 * names it, so only a repository that they cannot write to, and that points back, is believed. */
static char *find_common(const struct git_places *places)
{
    char *const list = path_parent(places->own);
    char *const common = path_parent(list);
    char *const file = git_find_worktree_file(places->own);
    const char *const name = file != NULL ? path_beneath(places->root, file) : NULL;
    const bool believed = strcmp(path_last_name(list), "worktrees") == 0 && name != NULL &&
                          strcmp(name, ".git") == 0 && is_repository(common, places->homes);
    free(file);
    free(list);
    if (!believed) {
        free(common);
    }
    return believed ? common : NULL;
}

static bool is_gits_own(const char *name)
{
    bool found = false;
    for (size_t index = 0; !found && index < COUNT_OF(git_names); index++) {
        found = fnmatch(git_names[index], name, 0) == 0;
    }
    return found;
}

/* A bare repository that holds this worktree may hold others, which are not this root's to see. */
static void find_beside(struct git_places *places, struct path_node *folder, bool is_top)
{
    struct path_node *entry = NULL;
    if (!path_node_list(folder, path_cache_select("*"))) {
        return;
    }
    LIST_FOREACH(entry, &folder->children, sibling)
    {
        path_node_look(entry);
        char *const path = path_node_path(entry);
        const char *const rest = path_beneath(path, places->root);
        const bool is_own = is_top && is_gits_own(entry->name);
        if (rest != NULL && strcmp(rest, ".") != 0 && !is_own) {
            find_beside(places, entry, false);
        } else if (rest == NULL && entry->error == 0 && entry->link == NULL && !is_own) {
            strings_add(&places->beside, path);
        }
        free(path);
    }
}

/* As in the plan, a rule opens nothing through a link that a command could have made. */
static void add_opened(const struct git_places *places, const struct sandbox_spec *sandbox_spec,
                       enum mount_rule_kind kind, struct strings *folders)
{
    struct strings paths = sandbox_spec_paths(sandbox_spec, kind);
    for (size_t index = 0; index < paths.count; index++) {
        struct resolved resolved = {0};
        resolve(paths.items[index], NULL, &resolved);
        bool trusted = resolved.found.count > 0;
        for (size_t link = 0; trusted && link < resolved.links.count; link++) {
            trusted = !homes_cover_by(places->homes, resolved.links.items[link], resolve_exists);
        }
        strings_add_once(folders, trusted ? resolved.found.items[0] : NULL);
        resolved_free(&resolved);
    }
    strings_free(&paths);
}

static void copy_rule(const struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind,
                      char **path)
{
    struct strings paths = sandbox_spec_paths(sandbox_spec, kind);
    free(*path);
    *path = memory_copy_text(paths.items[0]);
    strings_free(&paths);
}

void git_places_find(struct git_places *places, const char *root,
                     const struct sandbox_spec *sandbox_spec, bool keeps_writable)
{
    places->root = root;
    copy_rule(sandbox_spec, MOUNT_RULE_HOMES, &places->homes);
    copy_rule(sandbox_spec, MOUNT_RULE_HOME, &places->home);
    strings_free(&places->settings);
    places->settings = sandbox_spec_paths(sandbox_spec, MOUNT_RULE_GIT);
    free(places->own);
    free(places->common);
    const struct path_node *const folder = git_find_entry(root, ".git", S_IFDIR);
    places->own = folder != NULL ? path_node_path(folder) : git_follow_pointer(root, ".git");
    places->common =
        folder == NULL && places->own != NULL && path_beneath(root, places->own) == NULL
            ? find_common(places)
            : NULL;
    strings_free(&places->beside);
    if (places->common != NULL && path_beneath(places->common, root) != NULL) {
        find_beside(places, resolve_node(places->common), true);
    }
    if (!keeps_writable) {
        strings_free(&places->writable);
    }
    strings_add_once(&places->writable, root);
    strings_add_once(&places->writable, places->common);
    add_opened(places, sandbox_spec, MOUNT_RULE_WRITE, &places->writable);
    strings_free(&places->readable);
    add_opened(places, sandbox_spec, MOUNT_RULE_READ, &places->readable);
}
