#include "runtime/sandbox/git_protect.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/folder.h"
#include "runtime/git/record.h"
#include "runtime/git/settings.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INCLUDES_MAX = 64 };

/* One repository in one round. */
struct protection {
    struct git_round *round;
    const struct git_repository *repository;
    struct strings pairs; /* From all of its files. */
    unsigned includes;
    bool is_global; /* Its files are the user's global ones, and `repository` is a mere name. */
};

static bool is_worktree(const struct git_repository *repository)
{
    return faccessat(repository->folder, "commondir", F_OK, 0) == 0 &&
           !git_file_holds(repository->folder, "commondir", GIT_OWN_COMMONDIR);
}

static void load_own(const struct git_repository *repository, const char *name,
                     struct strings *pairs)
{
    const bool is_linked = git_folder_is_linked(repository->folder, name);
    int settings = is_linked ? git_folder_open_settings(repository->folder) : -1;
    if ((is_linked && settings < 0) ||
        !git_config_load(is_linked ? settings : repository->folder, name, O_NOFOLLOW, pairs)) {
        sandbox_fail_if_unsure(repository->path);
    }
    io_close(&settings);
}

bool git_has_logins(const struct git_repository *repository)
{
    struct strings pairs = {0};
    struct strings clean = {0};
    for (size_t index = 0; index < GIT_SETTINGS_FILE_COUNT; index++) {
        load_own(repository, git_settings_files[index], &pairs);
    }
    const bool found = git_settings_remove_logins(&pairs, &clean);
    strings_free(&clean);
    strings_free(&pairs);
    return found;
}

static bool is_false(const char *value)
{
    return value == NULL || value[0] == '\0' || strcmp(value, "0") == 0 ||
           strcasecmp(value, "false") == 0 || strcasecmp(value, "no") == 0 ||
           strcasecmp(value, "off") == 0;
}

/* Where there is a `commondir`, git ignores core.bare and core.worktree while it starts, and opens
 * a reftable twice. A submodule's work tree is found through its `.git` file anyway. */
static bool can_name_itself(const struct git_repository *repository)
{
    char *const path = text_format("%s/config", repository->path);
    struct strings pairs = {0};
    const bool can = git_config_load(AT_FDCWD, path, 0, &pairs) &&
                     is_false(git_config_value(&pairs, "core.bare")) &&
                     git_config_value(&pairs, "extensions.refstorage") == NULL &&
                     (git_config_value(&pairs, "core.worktree") == NULL ||
                      strstr(repository->path, "/modules/") != NULL);
    strings_free(&pairs);
    free(path);
    return can && faccessat(repository->folder, "objects", F_OK, 0) == 0;
}

/* On a file system with no links, or where nobody may write, the files stay as they are. */
static void check_step(bool done, const struct git_repository *repository)
{
    if (!done && errno != EEXIST && errno != EPERM && errno != EACCES && errno != EROFS &&
        errno != EOPNOTSUPP && errno != ENOENT && errno != ENOTDIR && errno != EISDIR &&
        errno != EBUSY) {
        sandbox_fail_to("protect the settings of", repository->path);
    }
}

void git_adopt(const struct git_repository *repository)
{
    const int folder = repository->folder;
    struct stat status;
    /* Another user's git could not lock a file in a folder that this user made. */
    if (fstat(folder, &status) != 0 || status.st_uid != geteuid()) {
        return;
    }
    const bool is_linked_worktree = is_worktree(repository);
    const bool was_linked = git_folder_is_linked(folder, "config");
    for (size_t index = 0; index < (is_linked_worktree ? 1 : GIT_SETTINGS_FILE_COUNT); index++) {
        check_step(git_folder_link(folder, git_settings_files[index]), repository);
    }
    if (is_linked_worktree) {
        return;
    }
    if (!was_linked && git_folder_is_linked(folder, "config")) {
        log_info("%s/config is now a link to " GIT_SETTINGS_FOLDER "/config beside it, out of the "
                 "sandbox's reach. git works as before, and `sonbal release` puts it back",
                 repository->path);
    }
    check_step(mkdirat(folder, "hooks", 0777) == 0, repository);
    const bool names_itself = git_file_holds(folder, "commondir", GIT_OWN_COMMONDIR);
    if (can_name_itself(repository) != names_itself) {
        check_step(names_itself
                       ? unlinkat(folder, "commondir", 0) == 0
                       : git_file_replace(folder, "commondir", bytes_of_text(GIT_OWN_COMMONDIR),
                                          status.st_mode & 0666),
                   repository);
    }
}

static void set_aside_first_writable(struct git_round *round, struct resolved *resolved)
{
    strings_extend(&resolved->links, &resolved->found);
    for (size_t index = 0; index < resolved->links.count; index++) {
        if (path_beneath_any(&round->disarming.places->writable, resolved->links.items[index])) {
            git_set_aside(&round->disarming, resolved->links.items[index]);
            return;
        }
    }
}

static bool can_be_changed(const struct git_places *places, const char *path,
                           const struct resolved *resolved)
{
    char *const real = path_resolve_partly(path);
    bool can = path_beneath_any(&places->writable, real);
    for (size_t index = 0; index < resolved->links.count; index++) {
        can |= path_beneath_any(&places->writable, resolved->links.items[index]);
    }
    free(real);
    return can;
}

/* Makes a path that git loads read-only. No mount can protect a missing one, so whatever appears
 * there while commands run is set aside. Returns whether the user's file is there. */
static bool freeze(struct protection *protection, const char *path)
{
    struct git_round *const round = protection->round;
    const char *const identity = protection->repository->identity;
    struct resolved resolved = {0};
    resolve(path, NULL, &resolved);
    bool exists = resolved.found.count > 0;
    if (protection->is_global && !can_be_changed(round->disarming.places, path, &resolved)) {
        resolved_free(&resolved);
        return exists;
    }
    if (exists && !round->is_idle &&
        git_record_has(&round->record, GIT_ENTRY_ABSENT, identity, path)) {
        const size_t before = round->disarming.moved.count;
        set_aside_first_writable(round, &resolved);
        exists = round->disarming.moved.count == before && !io_is_missing(path);
    }
    if (!exists) {
        git_record_add(&round->new_record, GIT_ENTRY_ABSENT, identity, path);
    }
    strings_add(&round->needs.frozen, path);
    resolved_free(&resolved);
    return exists;
}

static void freeze_entry(struct protection *protection, const char *name)
{
    char *const path = text_format("%s/%s", protection->repository->path, name);
    freeze(protection, path);
    free(path);
}

static char *expand(const struct protection *protection, const char *base, const char *value)
{
    return text_starts_with(value, "~/")
               ? text_format("%s%s", protection->round->disarming.places->home, value + 1)
               : text_format("%s/%s", value[0] == '/' ? "" : base, value);
}

static void cover_logins(struct git_round *round, const char *real, const struct strings *pairs)
{
    char *const clean = git_private_without_logins(round->store, pairs);
    if (clean != NULL) {
        strings_add(&round->needs.clean_files, real);
        strings_take(&round->needs.clean_files, clean);
    }
}

/* Reads a file of the user's settings into the empty `pairs`, and protects it and each file that it
 * includes, whatever the condition. */
static void take_file(struct protection *protection, const char *path, struct strings *pairs)
{
    struct path_node *const node = freeze(protection, path) ? resolve_node(path) : NULL;
    if (node == NULL || !S_ISREG(node->mode)) {
        return;
    }
    path_node_depend_on_contents(node);
    char *const real = path_node_path(node);
    char *const base = path_parent(path);
    const bool is_loaded = git_config_load(AT_FDCWD, real, 0, pairs);
    if (!is_loaded && errno == EFBIG && !protection->is_global) {
        sandbox_fail("%s is over 1 MiB, so its credentials cannot be hidden; shorten it", path);
    } else if (!is_loaded) {
        sandbox_fail_if_unsure(path);
    }
    /* A global file is in reach only as one of the project's own, which git must store whole. */
    if (!protection->is_global && strcmp(node->parent->name, GIT_SETTINGS_FOLDER) != 0) {
        cover_logins(protection->round, real, pairs);
    }
    strings_extend(&protection->pairs, pairs);
    for (size_t index = 0; index < pairs->count; index += 2) {
        const char *const value = pairs->items[index + 1];
        if (git_setting_is_include(pairs->items[index]) && !text_starts_with(value, GIT_INSIDE) &&
            protection->includes++ < INCLUDES_MAX) {
            char *const included = expand(protection, base, value);
            struct strings inner = {0};
            take_file(protection, included, &inner);
            strings_free(&inner);
            free(included);
        }
    }
    free(base);
    free(real);
}

static void take_settings(struct protection *protection, const char *name, const char *copy)
{
    struct git_round *const round = protection->round;
    const struct git_repository *const repository = protection->repository;
    char *const path = text_format("%s/%s", repository->path, name);
    struct strings pairs = {0};
    struct strings own = {0};
    if (copy != NULL && !round->is_idle && resolve_exists(path) &&
        !git_folder_is_linked(repository->folder, name)) {
        git_disarm_replaced(&round->disarming, repository->path, repository->folder, name);
        path_cache_refresh();
    }
    take_file(protection, path, &pairs);
    if (copy != NULL && sandbox_failure() == NULL) {
        git_private_update(copy, name, &pairs, !round->is_idle, &own);
        strings_extend(&round->own_settings, &own);
    }
    strings_free(&own);
    strings_free(&pairs);
    free(path);
}

/* Only a folder that exists can be protected. An empty one means nothing to git. */
static void make_folder(const struct git_round *round, const char *path)
{
    char *const real = path_resolve_partly(path);
    if (round->is_idle && !resolve_exists(path) && strstr(real, "/../") == NULL &&
        path_beneath_any(&round->disarming.places->writable, real) && io_make_folders(real, 0777)) {
        path_cache_refresh();
    }
    free(real);
}

/* husky writes the folder `_` anew at each install, so commands get a copy of their own. */
static void copy_generated_hooks(struct protection *protection, const char *path)
{
    struct git_round *const round = protection->round;
    make_folder(round, path);
    const struct path_node *const node = freeze(protection, path) ? resolve_node(path) : NULL;
    if (node != NULL && S_ISDIR(node->mode)) {
        char *const real = path_node_path(node);
        char *const copy =
            text_format("%s/hooks-%016" PRIx64, round->store, text_hash(TEXT_HASH_START, real));
        git_private_copy_hooks(real, copy);
        strings_take(&round->needs.private_folders, real);
        strings_take(&round->needs.private_folders, copy);
    }
}

/* core.hooksPath is relative to `top`, the work tree. */
static void protect_hooks_folder(struct protection *protection, const char *top, const char *value)
{
    const struct git_places *const places = protection->round->disarming.places;
    char *const folder = expand(protection, top, value);
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/';) {
        folder[--end] = '\0';
    }
    char *const real = path_resolve_partly(folder);
    const bool is_generated = strcmp(path_last_name(folder), "_") == 0;
    char *const husky = is_generated ? path_parent(folder) : memory_copy_text(folder);
    /* A folder that holds the whole workspace cannot be made read-only. */
    if (path_beneath(real, places->root) == NULL && path_beneath_any(&places->writable, real)) {
        if (strcmp(path_last_name(husky), ".husky") == 0) {
            char *const generated = text_format("%s/_", husky);
            copy_generated_hooks(protection, generated);
            freeze(protection, husky);
            free(generated);
        } else if (is_generated) {
            copy_generated_hooks(protection, folder);
        } else {
            make_folder(protection->round, folder);
            freeze(protection, folder);
        }
    }
    free(husky);
    free(real);
    free(folder);
}

/* Protects the files that lead a work tree to this git folder. Returns that work tree, or NULL. */
static char *protect_work_tree(struct protection *protection, bool is_linked_worktree)
{
    struct git_round *const round = protection->round;
    const char *const path = protection->repository->path;
    const char *const named = git_config_value(&protection->pairs, "core.worktree");
    char *const file = is_linked_worktree ? git_find_worktree_file(path) : NULL;
    char *const top = file != NULL         ? path_parent(file)
                      : is_linked_worktree ? NULL
                      : named != NULL      ? expand(protection, path, named)
                                           : path_parent(path);
    char *const back = top != NULL ? git_follow_pointer(top, ".git") : NULL;
    if (back != NULL && strcmp(back, path) == 0) {
        char *const real = path_resolve_partly(top);
        strings_take(&round->needs.frozen, text_format("%s/.git", real));
        if (strcmp(real, round->disarming.places->root) != 0) {
            strings_take(&round->needs.removable, text_format("%s/.git", real));
        }
        free(real);
    }
    if (file != NULL && git_is_elsewhere(round->disarming.places, file)) {
        strings_take(&round->needs.held, text_format("%s/HEAD", path));
    }
    free(back);
    free(file);
    return top;
}

/* A linked worktree runs the hooks that its repository's settings name. */
static void add_common_settings(struct protection *protection)
{
    char *const path = text_format("%s/../../config", protection->repository->path);
    git_config_load(AT_FDCWD, path, 0, &protection->pairs);
    free(path);
}

/* While commands run, a folder of that name counts only if it is the one that is covered. */
static bool has_settings_folder(struct git_round *round, const struct git_repository *repository,
                                const char *settings)
{
    const struct path_node *const node = resolve_entry(settings);
    if (node == NULL || !S_ISDIR(node->mode)) {
        return false;
    }
    char *const inode = text_format("%" PRIu64, node->inode);
    const bool has =
        round->is_idle
            ? git_folder_is_linked(repository->folder, git_settings_files[0])
            : git_record_has(&round->record, GIT_ENTRY_LINKED, repository->identity, inode);
    if (has) {
        git_record_add(&round->new_record, GIT_ENTRY_LINKED, repository->identity, inode);
    }
    free(inode);
    return has;
}

/* Every value counts, since the condition of an include is not judged here. */
void git_protect_global(struct git_round *round)
{
    static const struct git_repository user = {.identity = "global"};
    const struct strings *const files = &round->disarming.places->settings;
    struct protection protection = {.round = round, .repository = &user, .is_global = true};
    for (size_t index = 0; index < files->count; index++) {
        struct strings pairs = {0};
        take_file(&protection, files->items[index], &pairs);
        strings_free(&pairs);
    }
    for (size_t index = 0; index < protection.pairs.count; index += 2) {
        const char *const key = protection.pairs.items[index];
        const char *const value = protection.pairs.items[index + 1];
        const bool names_hooks = strcmp(key, "core.hookspath") == 0;
        if (names_hooks && git_path_is_relative(value)) {
            strings_add(&round->users_hooks, value);
            round->disarming.relative_hooks =
                round->users_hooks.items[round->users_hooks.count - 1];
        } else if ((names_hooks || strcmp(key, "init.templatedir") == 0) && value[0] != '\0' &&
                   !git_path_is_relative(value)) {
            protect_hooks_folder(&protection, "", value);
        }
    }
    strings_free(&protection.pairs);
}

void git_protect(struct git_round *round, const struct git_repository *repository)
{
    struct protection protection = {.round = round, .repository = repository};
    const char *const path = repository->path;
    const struct git_places *const places = round->disarming.places;
    freeze_entry(&protection, "commondir");
    const bool is_linked_worktree = is_worktree(repository);
    char *const settings = text_format("%s/" GIT_SETTINGS_FOLDER, path);
    const bool is_private = has_settings_folder(round, repository, settings);
    char *const copy = is_private ? text_format("%s/%s", round->store, repository->identity) : NULL;
    if (is_private) {
        strings_add(&round->needs.private_folders, settings);
        strings_take(&round->needs.private_folders, text_format("%s/" GIT_PRIVATE_SETTINGS, copy));
    }
    freeze_entry(&protection, is_linked_worktree ? "gitdir" : "hooks");
    if (is_linked_worktree) {
        add_common_settings(&protection);
    }
    for (size_t index = is_linked_worktree ? 1 : GIT_SETTINGS_FILE_COUNT; index-- > 0;) {
        take_settings(&protection, git_settings_files[index], copy);
    }
    char *const top = protect_work_tree(&protection, is_linked_worktree);
    const char *const hooks = git_config_value(&protection.pairs, "core.hookspath");
    if (top != NULL && hooks != NULL && hooks[0] != '\0') {
        protect_hooks_folder(&protection, top, hooks);
    }
    for (size_t index = 0; top != NULL && hooks == NULL && index < round->users_hooks.count;
         index++) {
        protect_hooks_folder(&protection, top, round->users_hooks.items[index]);
    }
    if (places->own == NULL || path_beneath(path, places->own) == NULL) {
        strings_add(&round->needs.removable, path);
    }
    strings_free(&protection.pairs);
    free(top);
    free(copy);
    free(settings);
}

void git_hide_logins(struct git_round *round, const struct git_repository *repository)
{
    for (size_t index = 0; index < GIT_SETTINGS_FILE_COUNT; index++) {
        const char *const name = git_settings_files[index];
        const bool is_linked = git_folder_is_linked(repository->folder, name);
        char *const real = text_format("%s/%s%s", repository->path,
                                       is_linked ? GIT_SETTINGS_FOLDER "/" : "", name);
        struct path_node *const node = resolve_entry(real);
        struct strings pairs = {0};
        if (node != NULL && S_ISREG(node->mode)) {
            path_node_depend_on_contents(node);
            load_own(repository, name, &pairs);
            cover_logins(round, real, &pairs);
        }
        strings_free(&pairs);
        free(real);
    }
    strings_add(&round->needs.removable, repository->path);
}
