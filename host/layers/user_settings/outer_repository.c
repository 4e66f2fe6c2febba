#include "host/layers/user_settings/outer_repository.h"

#include "host/base/text/pattern.h"
#include "host/layers/sandbox/sensitive.h"
#include "host/layers/user_settings/git_settings.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/helper.h"
#include "runtime/files/operation.h"
#include "runtime/git/config.h"
#include "runtime/git/index.h"
#include "runtime/git/pointer.h"
#include "runtime/git/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Commands of another root may have written the git folder, so it is read only by file_read_in. */

/* A small file is always copied again, since two writes can leave the same size and time. */
enum { SMALL_BYTES = 64 * 1024 };
enum { COPY_BYTES_MAX = 256 * 1024 * 1024 };

static const char *const opened_folders[] = {"objects", "refs", "reftable"};

static const char repository_keys[] =
    "core.repositoryformatversion|core.bare|core.worktree|core.sparsecheckout|index.sparse|"
    "extensions.objectformat|extensions.refstorage|extensions.relativeworktrees|remote.*.url|"
    "remote.*.fetch|branch.*.remote|branch.*.merge";

/* The real path that the file gives, or NULL. */
static char *read_pointer(const char *folder, const char *name)
{
    struct buffer text = {0};
    char *const real = file_read_in(folder, name, GIT_POINTER_BYTES_MAX, &text)
                           ? git_pointer_resolve(folder, name, buffer_text(&text))
                           : NULL;
    buffer_free(&text);
    return real;
}

static struct strings read_settings(const char *folder)
{
    struct buffer text = {0};
    struct strings pairs = {0};
    file_read_in(folder, "config", COPY_BYTES_MAX, &text);
    git_config_parse(buffer_text(&text), &pairs);
    buffer_free(&text);
    return pairs;
}

/* Gives the common folder of the git folder that the file TOP/.git names, if that points back. */
static char *find_common(const char *top, const char *own)
{
    char *const list = path_parent(own);
    const bool is_linked = strcmp(path_last_name(list), "worktrees") == 0;
    struct strings pairs = read_settings(own);
    char *const expected = text_format("%s%s", top, is_linked ? "/.git" : "");
    const char *const tree = git_config_value(&pairs, "core.worktree");
    char *const back = is_linked      ? read_pointer(own, "gitdir")
                       : tree != NULL ? git_pointer_resolve(own, "config", tree)
                                      : NULL;
    const bool points_back = back != NULL && strcmp(back, expected) == 0;
    char *const common = !points_back ? NULL
                         : is_linked  ? path_parent(list)
                                      : memory_copy_text(own);
    free(back);
    free(expected);
    strings_free(&pairs);
    free(list);
    return common;
}

struct outer_repository outer_repository_find(const char *root)
{
    struct outer_repository found = {.top = path_nearest_with(root, ".git")};
    if (found.top == NULL) {
        return found;
    }
    /* A repository at the top of a home holds the user's dotfiles. */
    char *const unfit = sensitive_check_root(found.top);
    char *const marker = text_format("%s/.git", found.top);
    struct stat status;
    if (lstat(marker, &status) == 0 && S_ISDIR(status.st_mode)) {
        found.own = memory_copy_text(marker);
        found.common = memory_copy_text(marker);
    } else {
        found.own = read_pointer(found.top, ".git");
        found.common = found.own != NULL ? find_common(found.top, found.own) : NULL;
    }
    if (unfit != NULL || found.common == NULL || path_beneath(root, found.own) != NULL ||
        path_beneath(found.common, root) != NULL ||
        (strcmp(found.top, root) == 0 && strcmp(found.own, found.common) != 0)) {
        outer_repository_free(&found);
    }
    free(marker);
    free(unfit);
    return found;
}

void outer_repository_free(struct outer_repository *repository)
{
    free(repository->top);
    free(repository->own);
    free(repository->common);
    *repository = (struct outer_repository){0};
}

static void add_if_there(struct strings *paths, const char *folder, const char *name, mode_t type)
{
    char *const path = text_format("%s/%s", folder, name);
    struct stat status;
    if (paths->count == 0 || (lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type)) {
        strings_add(paths, path);
    }
    free(path);
}

struct strings outer_repository_openings(const struct outer_repository *repository,
                                         const char *root)
{
    static const char *const tree_files[] = {".git", ".gitignore", ".gitattributes", ".mailmap"};
    struct strings paths = {0};
    for (size_t index = 0; index < COUNT_OF(opened_folders); index++) {
        add_if_there(&paths, repository->common, opened_folders[index], S_IFDIR);
    }
    char *const folder = memory_copy_text(root);
    while (strlen(folder) > strlen(repository->top)) {
        *strrchr(folder, '/') = '\0';
        for (size_t index = 0; index < COUNT_OF(tree_files); index++) {
            add_if_there(&paths, folder, tree_files[index], S_IFREG);
        }
    }
    free(folder);
    return paths;
}

struct view {
    struct carried *carried;
    const char *folder; /* It stands for `source`. */
    const char *source;
    const char *prefix; /* Of the root's paths in the index. */
    size_t hash_size;
};

static bool put(const char *folder, const char *name, struct bytes text,
                const struct stat *original)
{
    char *const path = text_format("%s/%s", folder, name);
    char *const parent = path_parent(path);
    const bool written = io_make_folders(parent, 0700) && locked_file_publish(path, text);
    /* git reads again each file that is as new as the index, so a copy must not look newer. */
    if (written && original != NULL) {
        utimensat(AT_FDCWD, path, (struct timespec[]){original->st_atim, original->st_mtim}, 0);
    }
    free(parent);
    free(path);
    return written;
}

static bool copy(const struct view *view, const char *name)
{
    char *const source = text_format("%s/%s", view->source, name);
    char *const target = text_format("%s/%s", view->folder, name);
    struct buffer text = {0};
    struct stat original;
    struct stat earlier;
    bool done = true;
    if (!carried_look(view->carried, source) || lstat(source, &original) != 0) {
        unlink(target);
    } else if (original.st_size < SMALL_BYTES || stat(target, &earlier) != 0 ||
               earlier.st_size != original.st_size ||
               memcmp(&earlier.st_mtim, &original.st_mtim, sizeof earlier.st_mtim) != 0) {
        done = file_read_in(view->source, name, COPY_BYTES_MAX, &text) &&
               (strstr(name, "index") == NULL ||
                git_index_assume_unchanged(&text, view->prefix, view->hash_size)) &&
               put(view->folder, name, buffer_bytes(&text), &original);
    }
    buffer_free(&text);
    free(target);
    free(source);
    return done;
}

static bool put_settings(const char *view, const struct strings *pairs)
{
    struct strings kept = {0};
    struct buffer text = {0};
    for (size_t index = 0; index < pairs->count; index += 2) {
        const char *const key = pairs->items[index];
        if (strchr(key, '@') == NULL &&
            (git_settings_key_is_plain(key) ||
             pattern_word_matches(bytes_of_text(repository_keys), key))) {
            char *const value = git_url_without_login(pairs->items[index + 1]);
            git_config_add(&kept, key, value);
            free(value);
        }
    }
    git_config_render(&kept, &text);
    strings_free(&kept);
    const bool written = put(view, "config", buffer_bytes(&text), NULL);
    buffer_free(&text);
    return written;
}

void outer_repository_make_view(const struct outer_repository *repository, struct carried *carried,
                                const char *view)
{
    static const char *const common_files[] = {"packed-refs", "shallow", "info/exclude",
                                               "info/attributes"};
    char *const config = text_format("%s/config", repository->common);
    carried_look(carried, config);
    struct strings pairs = read_settings(repository->common);
    const bool is_top = strcmp(repository->top, carried->root) == 0;
    char *const prefix = is_top ? memory_copy_text("")
                                : text_format("%s/", path_beneath(repository->top, carried->root));
    char *const own_view = text_format("%s%s", view, repository->own + strlen(repository->common));
    const char *const hash = git_config_value(&pairs, "extensions.objectformat");
    const bool is_sha256 = hash != NULL && strcmp(hash, "sha256") == 0;
    const struct view common = {carried, view, repository->common, prefix, 0};
    const struct view own = {carried, own_view, repository->own, prefix,
                             is_sha256 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES};
    bool made = put_settings(view, &pairs);
    for (size_t index = 0; index < COUNT_OF(opened_folders); index++) {
        char *const point = text_format("%s/%s", view, opened_folders[index]);
        made = made && io_make_folders(point, 0700);
        free(point);
    }
    for (size_t index = 0; index < COUNT_OF(common_files); index++) {
        made = made && copy(&common, common_files[index]);
    }
    if (!made || !copy(&own, "HEAD") || !copy(&own, "index") || !copy(&own, "commondir") ||
        !copy(&own, "gitdir")) {
        strings_take(
            &carried->problems,
            text_format("git here may show an earlier state, because the files of %s could "
                        "not be copied; ask the user to run `git fsck` there, and to check "
                        "the disk of Sonbal's state folder",
                        repository->own));
        carried->stamps.is_incomplete = true;
    }
    free(own_view);
    free(prefix);
    strings_free(&pairs);
    free(config);
}
