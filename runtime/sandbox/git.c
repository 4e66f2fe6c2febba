#include "runtime/sandbox/git.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/homes.h"
#include "runtime/sandbox/resolve.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const worktree_files[] = {"commondir", "gitdir", "config.worktree", NULL};

static void add_each(struct strings *list, const char *folder, const char *const *names)
{
    for (; *names != NULL; names++) {
        strings_take(list, text_format("%s/%s", folder, *names));
    }
}

static struct path_node *find(const char *folder, const char *name, mode_t type)
{
    char *const path = text_format("%s/%s", folder, name);
    struct path_node *const node = resolve_node(path);
    free(path);
    return node != NULL && (node->mode & S_IFMT) == type ? node : NULL;
}

static bool has(const char *folder, const char *name, mode_t type)
{
    return find(folder, name, type) != NULL;
}

char *git_read_pointer(const char *folder, const char *name, const char *prefix)
{
    struct path_node *const node = find(folder, name, S_IFREG);
    if (node == NULL) {
        return NULL;
    }
    path_node_depend_on_contents(node);
    char *const path = path_node_path(node);
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct buffer text = {0};
    const struct path_node *real = NULL;
    if (file < 0 || !io_read_all(file, PATH_MAX, &text)) {
        sandbox_fail_if_unsure(path);
    } else if (text_starts_with(buffer_text(&text), prefix)) {
        const char *const target = buffer_text(&text) + strlen(prefix);
        char *const whole = text_format("%s/%.*s", target[0] == '/' ? "" : folder,
                                        (int)strcspn(target, "\r\n"), target);
        real = resolve_node(whole);
        free(whole);
    }
    buffer_free(&text);
    io_close(&file);
    free(path);
    return real != NULL ? path_node_path(real) : NULL;
}

/* The user's git, in a worktree elsewhere, finds its settings through these files. */
static void protect_worktrees(const char *root, const char *repository, struct git_needs *needs)
{
    struct path_node *const list = find(repository, "worktrees", S_IFDIR);
    const struct path_node *entry = NULL;
    if (list == NULL || !path_node_list(list, path_cache_select("*"))) {
        return;
    }
    LIST_FOREACH(entry, &list->children, sibling)
    {
        char *const own = text_format("%s/worktrees/%s", repository, entry->name);
        char *const marker = git_read_pointer(own, "gitdir", "");
        if (marker != NULL && path_beneath(root, marker) == NULL) {
            add_each(&needs->frozen, own, worktree_files);
        }
        free(marker);
        free(own);
    }
}

static void protect_repository(const char *folder, struct git_needs *needs)
{
    add_each(&needs->frozen, folder, (const char *[]){"config", "config.worktree", "hooks", NULL});
    /* With this file, git would take its configuration and hooks from another folder. */
    if (has(folder, "objects", S_IFDIR)) {
        strings_take(&needs->forbidden, text_format("%s/commondir", folder));
    }
}

/* Commands can make any folder of their root look like a repository, but for its name. */
static bool is_repository(const char *folder, const char *homes)
{
    const char *const suffix = strrchr(folder, '.');
    const bool named =
        suffix != NULL && (strcmp(suffix, ".git") == 0 || strcmp(suffix, ".bare") == 0);
    return has(folder, "objects", S_IFDIR) && has(folder, "HEAD", S_IFREG) &&
           has(folder, "config", S_IFREG) &&
           (named || !homes_cover_by(homes, folder, resolve_exists));
}

/* `own` is COMMON/worktrees/NAME. Commands may have written the file that names it, so only a
 * repository that they cannot write to, and that points back, is believed. */
static void open_linked(const char *root, const char *marker, const char *own, const char *homes,
                        struct git_needs *needs)
{
    char *const back = git_read_pointer(own, "gitdir", "");
    char *const copy = memory_copy_text(own);
    char *const list = dirname(copy);
    const bool listed = strcmp(path_last_name(list), "worktrees") == 0;
    const char *const common = dirname(list);
    if (listed && back != NULL && strcmp(back, marker) == 0 && path_beneath(root, own) == NULL &&
        is_repository(common, homes)) {
        if (path_beneath(common, root) == NULL) {
            strings_add(&needs->writable, common);
        } else {
            /* A bare repository that holds this worktree may hold others. */
            add_each(&needs->writable, common, (const char *[]){"objects", "refs", "logs", NULL});
            add_each(&needs->readable, common,
                     (const char *[]){"HEAD", "config", "hooks", "info", "packed-refs", "shallow",
                                      "worktrees", NULL});
        }
        protect_repository(common, needs);
        add_each(&needs->frozen, common, (const char *[]){"worktrees", "modules", NULL});
        strings_add(&needs->reopened, own);
        add_each(&needs->frozen, own, worktree_files);
    }
    free(copy);
    free(back);
}

void git_find_needs(const char *root, const char *homes, struct git_needs *needs)
{
    char *const marker = text_format("%s/.git", root);
    char *const own = git_read_pointer(root, ".git", "gitdir: ");
    if (has(root, ".git", S_IFREG)) {
        strings_add(&needs->frozen, marker);
    }
    if (own == NULL || path_beneath(root, own) != NULL) {
        protect_repository(own != NULL ? own : marker, needs);
        protect_worktrees(root, own != NULL ? own : marker, needs);
    } else {
        open_linked(root, marker, own, homes, needs);
    }
    free(own);
    free(marker);
}

void git_needs_free(struct git_needs *needs)
{
    strings_free(&needs->readable);
    strings_free(&needs->writable);
    strings_free(&needs->frozen);
    strings_free(&needs->reopened);
    strings_free(&needs->forbidden);
}
