#include "runtime/sandbox/git_worktree_hooks.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool has_changed(const char *path, struct timespec since)
{
    struct stat status;
    return lstat(path, &status) == 0 &&
           (status.st_ctim.tv_sec != since.tv_sec ? status.st_ctim.tv_sec > since.tv_sec
                                                  : status.st_ctim.tv_nsec >= since.tv_nsec);
}

/* Renaming a folder, or a link to one, leaves the times of the files in it as they were. */
static bool has_way_changed(const char *folder, const char *top, struct timespec since)
{
    char *const part = memory_copy_text(folder);
    bool changed = false;
    for (; !changed && strlen(part) > strlen(top); *strrchr(part, '/') = '\0') {
        changed = has_changed(part, since);
    }
    free(part);
    return changed;
}

/* An empty file runs nothing, and is what a checkout has just before it writes. */
static bool is_harmless(const char *path, const char *original)
{
    struct buffer text = {0};
    struct buffer users = {0};
    const bool harmless =
        io_read_file(AT_FDCWD, path, O_NOFOLLOW, GIT_CONFIG_BYTES_MAX, &text) &&
        (text.length == 0 || (io_read_file(AT_FDCWD, original, 0, GIT_CONFIG_BYTES_MAX, &users) &&
                              bytes_equal(buffer_bytes(&text), buffer_bytes(&users))));
    buffer_free(&users);
    buffer_free(&text);
    return harmless;
}

static bool is_same_link(const struct path_node *entry, const char *original)
{
    const struct path_node *const users = entry->link != NULL ? resolve_entry(original) : NULL;
    return users != NULL && users->link != NULL && strcmp(users->link, entry->link) == 0;
}

static void disarm_folder(struct git_round *round, const char *top, const char *main_top,
                          const char *value)
{
    char *const folder = text_format("%s/%s", top, value);
    struct path_node *const node = resolve_node(folder);
    struct path_node *entry = NULL;
    struct strings armed = {0};
    if (node != NULL && S_ISDIR(node->mode) && path_node_list(node, path_cache_select("*"))) {
        const bool is_new = has_way_changed(folder, top, round->since);
        LIST_FOREACH(entry, &node->children, sibling)
        {
            path_node_look(entry);
            /* git runs no hook whose name has a dot, and so none that is already set aside. */
            if (entry->error != 0 || S_ISDIR(entry->mode) || strchr(entry->name, '.') != NULL) {
                continue;
            }
            path_node_depend_on_contents(entry);
            char *const path = path_node_path(entry);
            char *const original = text_format("%s/%s/%s", main_top, value, entry->name);
            if (!git_is_elsewhere(round->disarming.places, path) &&
                (is_new || has_changed(path, round->since)) && !is_harmless(path, original) &&
                !is_same_link(entry, original)) {
                strings_add(&armed, path);
            }
            free(original);
            free(path);
        }
    }
    for (size_t index = 0; index < armed.count; index++) {
        git_set_aside(&round->disarming, armed.items[index]);
    }
    strings_free(&armed);
    free(folder);
}

void git_worktree_hooks_disarm(struct git_round *round, const char *path, const char *file)
{
    char *const list = path_parent(path);
    char *const common = path_parent(list);
    char *const main_top = path_parent(common);
    char *const top = path_parent(file);
    char *const settings = text_format("%s/config", common);
    struct buffer text = {0};
    struct strings pairs = {0};
    if (git_config_read(settings, &text)) {
        git_config_parse(buffer_text(&text), &pairs);
    }
    const char *const own = git_config_value(&pairs, "core.hookspath");
    const char *const value = own != NULL ? own : round->disarming.relative_hooks;
    if (value != NULL && git_path_is_relative(value)) {
        disarm_folder(round, top, main_top, value);
    }
    strings_free(&pairs);
    buffer_free(&text);
    free(settings);
    free(top);
    free(main_top);
    free(common);
    free(list);
}
