#include "helpers/history/git.h"

#include "helpers/history/content.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/index.h"

#include <fnmatch.h>
#include <nettle/sha2.h>
#include <strings.h>

enum { INDEX_BYTES_MAX = 32 * 1024 * 1024 };

/* What follows the first name in `path` that is .git, or with `bare` that ends so; or NULL. */
static const char *after_git_folder(const char *path, bool bare)
{
    const size_t size = strlen(".git");
    for (size_t length = 0; *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if ((bare ? length >= size : length == size) &&
            strncasecmp(path + length - size, ".git", size) == 0) {
            return path + length;
        }
    }
    return NULL;
}

static bool fits_any(const char *const *patterns, const char *rest)
{
    while (rest != NULL && *patterns != NULL && fnmatch(*patterns, rest, FNM_CASEFOLD) != 0) {
        patterns++;
    }
    return rest != NULL && *patterns != NULL;
}

bool git_is_inner(const char *path)
{
    return after_git_folder(path, false) != NULL;
}

char *git_folder_of(const char *path)
{
    return text_format("%.*s", (int)(after_git_folder(path, false) - path), path);
}

bool git_is_index(const char *path)
{
    return strcmp(path_last_name(path), "index") == 0 && git_is_inner(path);
}

bool git_is_pack(const char *path)
{
    static const char *const patterns[] = {"*/objects/pack/*-[0-9a-f]*.*", NULL};
    return fits_any(patterns, after_git_folder(path, true)) &&
           text_starts_with(path_last_name(path), "pack-");
}

bool git_is_object(const char *path)
{
    static const char *const patterns[] = {
        "*/objects/[0-9a-f][0-9a-f]/[0-9a-f]*",
        "*/objects/pack/*-[0-9a-f]*.*",
        NULL,
    };
    const char *const rest = after_git_folder(path, true);
    /* A branch can have such a name too. */
    return fits_any(patterns, rest) && strstr(rest, "/refs/") == NULL;
}

bool git_is_setting(const char *path, uint32_t mode)
{
    static const char *const patterns[] = {
        "*/config",  "*/config.worktree", "*/commondir",        "*/gitdir",  "*/hooks",
        "*/hooks/*", "*/info/attributes", "*/info/*alternates", "*/sonbal*", NULL,
    };
    const char *const rest = after_git_folder(path, true);
    if (rest == NULL || text_starts_with(rest, "/refs/") || text_starts_with(rest, "/logs/")) {
        return false;
    }
    /* A link can put any folder in the place of one that holds settings. */
    return (git_is_inner(path) && (S_ISLNK(mode) || (rest[0] == '\0' && S_ISREG(mode)))) ||
           fits_any(patterns, rest);
}

bool git_change_is_sandboxes(const struct change *change)
{
    static const char *const links[] = {"*/config", "*/config.worktree", NULL};
    static const char *const folders[] = {"*/sonbal", "*/hooks", NULL};
    static const char *const files[] = {"*/sonbal/*", NULL};
    const char *const rest = after_git_folder(change->path, false);
    const uint32_t mode = change->after.mode;
    if (rest == NULL || !git_is_setting(change->path, 0)) {
        return false;
    }
    if (S_ISLNK(mode)) {
        return !S_ISLNK(change->before.mode) && fits_any(links, rest);
    }
    const bool leads_to_itself =
        strcmp(path_last_name(rest), "commondir") == 0 && change->after.size <= strlen("./\n");
    return change->before.mode == 0 &&
           (leads_to_itself || fits_any(S_ISDIR(mode) ? folders : files, rest));
}

/* Hashes each entry's mode, object id, flags and name, and the extensions that are not caches.
 * Returns false if the file is no index with ids of that size. */
static bool digest_index(struct bytes index, size_t id_bytes, struct sha256_ctx *digest)
{
    const uint8_t *const data = (const uint8_t *)index.data;
    const size_t end = index.length - size_min(index.length, id_bytes);
    struct git_index_walk walk = git_index_begin((struct bytes){index.data, end}, id_bytes);
    while (git_index_next(&walk)) {
        sha256_update(digest, 4, data + walk.start + GIT_INDEX_MODE);
        sha256_update(digest, walk.end - walk.start - GIT_INDEX_ID,
                      data + walk.start + GIT_INDEX_ID);
    }
    buffer_free(&walk.path);
    size_t at = walk.next;
    while (at + 8 <= end && git_index_number(index.data + at + 4) <= end - at - 8) {
        const size_t length = 8 + (size_t)git_index_number(index.data + at + 4);
        if (data[at] < 'A' || data[at] > 'Z' || memcmp(data + at, "REUC", 4) == 0) {
            sha256_update(digest, length, data + at);
        }
        at += length;
    }
    return walk.is_valid && at == end;
}

static bool staged_hash(const struct state *state, struct hash *hash)
{
    static const size_t id_sizes[] = {GIT_SHA1_BYTES, GIT_SHA256_BYTES};
    struct buffer index = {0};
    const bool loaded = S_ISREG(state->mode) && state->size <= INDEX_BYTES_MAX &&
                        content_load(&state->hash, &index);
    bool parsed = false;
    for (size_t each = 0; loaded && !parsed && each < COUNT_OF(id_sizes); each++) {
        struct sha256_ctx digest;
        sha256_init(&digest);
        parsed = digest_index(buffer_bytes(&index), id_sizes[each], &digest);
        sha256_digest(&digest, HASH_BYTES, hash->bytes);
    }
    buffer_free(&index);
    return parsed;
}

bool git_index_is_refreshed(const char *path, const struct state *first, const struct state *second)
{
    struct hash staged[2];
    return git_is_index(path) && staged_hash(first, &staged[0]) &&
           staged_hash(second, &staged[1]) && hash_equal(&staged[0], &staged[1]);
}
