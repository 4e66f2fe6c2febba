#include "runtime/sandbox/git_private.h"

#include "runtime/base/io.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "runtime/git/folder.h"
#include "runtime/git/settings.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_places.h"
#include "runtime/sandbox/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static int open_made(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT && io_make_folders(path, 0700)) {
        folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (folder < 0) {
        sandbox_fail_to("make", path);
    }
    return folder;
}

/* Returns false if there is no such file. One with a syntax error gives what comes before that. */
static bool load(const char *path, int folder, const char *name, struct strings *pairs)
{
    return git_config_load(folder, name, O_NOFOLLOW, pairs) || errno == EINVAL ||
           sandbox_fail_if_unsure(path);
}

static void list_own(const struct strings *private, const struct strings *users,
                     struct strings *own)
{
    struct strings removed = {0};
    git_settings_subtract(private, users, own);
    git_settings_subtract(users, private, &removed);
    for (size_t index = 0; index < removed.count; index += 2) {
        git_config_add(own, removed.items[index], "");
    }
    strings_free(&removed);
}

/* A command may have left a folder under the name. */
static bool save_private(int settings, const char *name, const struct strings *pairs)
{
    return git_file_save(settings, name, pairs, 0644) ||
           (errno == EISDIR && removal_remove(settings, name) &&
            git_file_save(settings, name, pairs, 0644));
}

void git_private_update(const char *copy, const char *name, const struct strings *pairs,
                        bool is_in_use, struct strings *own)
{
    char *const path = text_format("%s/" GIT_PRIVATE_SETTINGS, copy);
    int settings = open_made(path);
    int folder = open_made(copy);
    struct strings users = {0};
    struct strings taken = {0};
    struct strings private = {0};
    struct strings changed = {0};
    char *const lock = text_format("%s.lock", name);
    git_watch_entry(path, name);
    if (git_watch_entry(path, lock) != NULL && !is_in_use) {
        git_file_unlock(settings, name);
    }
    free(lock);
    git_settings_remove_logins(pairs, &users);
    load(copy, folder, name, &taken);
    git_settings_compare(&taken, &users, &changed);
    /* While a command's git has the lock, the user's change waits for the lock to go. */
    const bool locked = changed.count > 0 && git_file_lock(settings, name);
    const bool exists = load(path, settings, name, &private);
    if (sandbox_failure() == NULL && (locked || !exists || (changed.count > 0 && !is_in_use))) {
        list_own(&private, &taken, own);
        /* The order of settings can matter, and an untouched copy keeps the user's. */
        const bool is_untouched = !exists || own->count == 0;
        strings_free(own);
        if (is_untouched) {
            strings_free(&private);
            strings_extend(&private, &users);
        } else {
            git_settings_replace(&private, &changed, &users);
        }
        if (!save_private(settings, name, &private) || !git_file_save(folder, name, &users, 0600)) {
            sandbox_fail_to("write to", copy);
        }
        list_own(&private, &users, own);
    } else {
        list_own(&private, &taken, own);
    }
    if (locked) {
        git_file_unlock(settings, name);
    }
    strings_free(&changed);
    strings_free(&private);
    strings_free(&taken);
    strings_free(&users);
    io_close(&folder);
    io_close(&settings);
    free(path);
}

static bool is_later(struct timespec first, struct timespec second)
{
    return first.tv_sec != second.tv_sec ? first.tv_sec > second.tv_sec
                                         : first.tv_nsec > second.tv_nsec;
}

static void copy_hook(int from, int to, const char *name)
{
    struct stat original;
    struct stat copy;
    struct buffer text = {0};
    if (fstatat(from, name, &original, AT_SYMLINK_NOFOLLOW) == 0 &&
        (fstatat(to, name, &copy, AT_SYMLINK_NOFOLLOW) != 0 ||
         is_later(original.st_ctim, copy.st_ctim)) &&
        io_read_file(from, name, O_NOFOLLOW, GIT_CONFIG_BYTES_MAX, &text)) {
        git_file_replace(to, name, buffer_bytes(&text), original.st_mode);
    }
    buffer_free(&text);
}

void git_private_copy_hooks(const char *folder, const char *copy)
{
    struct path_node *const node = resolve_entry(folder);
    int to = open_made(copy);
    int from = open_exactly(AT_FDCWD, folder, O_DIRECTORY);
    struct path_node *entry = NULL;
    if (node != NULL && from >= 0 && to >= 0 && path_node_list(node, path_cache_select("*"))) {
        LIST_FOREACH(entry, &node->children, sibling)
        {
            path_node_look(entry);
            if (S_ISREG(entry->mode)) {
                path_node_depend_on_contents(entry);
                copy_hook(from, to, entry->name);
            }
        }
    }
    io_close(&from);
    io_close(&to);
}

char *git_private_without_logins(const char *store, const struct strings *pairs)
{
    struct strings clean = {0};
    struct buffer text = {0};
    char *path = NULL;
    if (git_settings_remove_logins(pairs, &clean)) {
        git_config_render(&clean, &text);
        char *const name =
            text_format("clean-%016" PRIx64, text_hash(TEXT_HASH_START, buffer_text(&text)));
        int folder = open_made(store);
        if (!git_file_holds(folder, name, buffer_text(&text)) &&
            !git_file_replace(folder, name, buffer_bytes(&text), 0444)) {
            sandbox_fail_to("write to", store);
        }
        path = text_format("%s/%s", store, name);
        io_close(&folder);
        free(name);
    }
    buffer_free(&text);
    strings_free(&clean);
    return path;
}
