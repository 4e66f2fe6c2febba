#include "runtime/git/settings.h"

#include "runtime/base/text.h"
#include "runtime/base/url.h"
#include "runtime/git/config.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Each list is of fnmatch patterns with a space between them. */
static const char harmless_keys[] =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath "
    "core.sparsecheckout core.sparsecheckoutcone index.sparse extensions.objectformat "
    "extensions.compatobjectformat extensions.worktreeconfig extensions.relativeworktrees "
    "remote.*.fetch remote.*.tagopt remote.*.gh-resolved branch.*.merge branch.*.rebase "
    "branch.*.description branch.*.vscode-merge-base submodule.active submodule.*.active "
    "user.name user.email init.defaultbranch pull.rebase pull.ff gc.auto "
    "lfs.repositoryformatversion advice.* color.*";

/* These are harmless unless the value names a remote helper, as ext::COMMAND does. */
static const char address_keys[] =
    "remote.*.url remote.*.pushurl submodule.*.url branch.*.remote branch.*.pushremote";

/* A helper or an askpass can be a shell line that echoes the password. */
static const char login_names[] = "*token* *password* *passwd* *passphrase* *secret* *apikey* "
                                  "*api-key* *accesskey* *privatekey* *pass pat auth extraheader";
static const char login_keys[] = "credential.helper credential.*.helper credential.username "
                                 "credential.*.username";

static bool fits_any(const char *patterns, const char *text)
{
    bool fits = false;
    while (!fits && *patterns != '\0') {
        char pattern[64] = "";
        const size_t length = strcspn(patterns, " ");
        memcpy(pattern, patterns, size_min(length, sizeof pattern - 1));
        fits = fnmatch(pattern, text, 0) == 0;
        patterns += length + (patterns[length] == ' ');
    }
    return fits;
}

bool git_setting_is_harmless(const char *key, const char *value)
{
    if (strcmp(key, "extensions.refstorage") == 0) {
        return fits_any("files reftable", value);
    }
    const size_t scheme = strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                        "0123456789+.-");
    const bool names_helper =
        text_starts_with(value + scheme, "::") ||
        (text_starts_with(value + scheme, "://") &&
         !fits_any("http://* https://* ssh://* git://* file://* git+ssh://*", value));
    return fits_any(harmless_keys, key) ||
           (fits_any(address_keys, key) && value[0] != '-' && !names_helper);
}

bool git_setting_is_include(const char *key)
{
    return fits_any("include.path includeif.*.path", key);
}

char *git_url_without_login(const char *text)
{
    struct buffer clean = {0};
    while ((text = url_skip_login(text, "://", "/", &clean)) != NULL) {
        const size_t length = strcspn(text, "? \t\n'\"");
        /* In a list, the next URL can start before this one seems to end. */
        if (memmem(text, length, "://", strlen("://")) == NULL) {
            buffer_append(&clean, text, length);
            text += length + (text[length] == '?' ? strcspn(text + length, " \t\n'\"") : 0);
        }
    }
    return buffer_finish(&clean);
}

/* A URL in a key is followed by the key's last name, which a query must not take with it. */
static char *key_without_login(const char *key)
{
    const char *const name = strrchr(key, '.');
    char *const section = text_format("%.*s", (int)(name - key), key);
    char *const clean = git_url_without_login(section);
    char *const whole = text_format("%s%s", clean, name);
    free(clean);
    free(section);
    return whole;
}

bool git_settings_remove_logins(const struct strings *pairs, struct strings *clean)
{
    bool found = false;
    for (size_t index = 0; index < pairs->count; index += 2) {
        const char *const key = pairs->items[index];
        const char *value = pairs->items[index + 1];
        if (fits_any(login_names, strrchr(key, '.') + 1) || fits_any(login_keys, key)) {
            found = true;
            continue;
        }
        /* A proxy may be given without a scheme. */
        const char *const at = strrchr(value, '@');
        const bool is_bare_proxy = fits_any("*.proxy", key) && strstr(value, "://") == NULL;
        strings_take(clean, key_without_login(key));
        strings_take(clean, git_url_without_login(is_bare_proxy && at != NULL ? at + 1 : value));
        found |= strcmp(clean->items[clean->count - 2], key) != 0 ||
                 strcmp(clean->items[clean->count - 1], value) != 0;
    }
    return found;
}

/* Points at a key in a list of pairs, so that the value follows it. */
struct entry {
    char *const *pair;
};

/* Equal keys keep their order, which decides the value that counts. */
static int compare_entries(const void *first, const void *second)
{
    char *const *const one = ((const struct entry *)first)->pair;
    char *const *const other = ((const struct entry *)second)->pair;
    const int order = strcmp(*one, *other);
    return order != 0 ? order : (one > other) - (one < other);
}

/* The last entry's pair is NULL. */
static struct entry *sort_by_key(const struct strings *pairs)
{
    const size_t count = pairs->count / 2;
    struct entry *const entries = memory_zeroed((count + 1) * sizeof *entries);
    for (size_t index = 0; index < count; index++) {
        entries[index].pair = pairs->items + 2 * index;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    return entries;
}

void git_settings_compare(const struct strings *first, const struct strings *second,
                          struct strings *keys)
{
    struct entry *const lists[] = {sort_by_key(first), sort_by_key(second)};
    const struct entry *one = lists[0];
    const struct entry *other = lists[1];
    const char *last = "";
    while (one->pair != NULL || other->pair != NULL) {
        const int order = one->pair == NULL     ? 1
                          : other->pair == NULL ? -1
                                                : strcmp(*one->pair, *other->pair);
        const char *const key = order <= 0 ? *one->pair : *other->pair;
        if ((order != 0 || strcmp(one->pair[1], other->pair[1]) != 0) && strcmp(key, last) != 0) {
            strings_add(keys, key);
            last = key;
        }
        one += order <= 0;
        other += order >= 0;
    }
    free(lists[0]);
    free(lists[1]);
}

void git_settings_subtract(const struct strings *pairs, const struct strings *other,
                           struct strings *rest)
{
    /* No key has a newline. */
    struct strings lines = {0};
    for (size_t index = 0; index < other->count; index += 2) {
        strings_take(&lines, text_format("%s\n%s", other->items[index], other->items[index + 1]));
    }
    strings_sort(&lines);
    for (size_t index = 0; index < pairs->count; index += 2) {
        char *const line = text_format("%s\n%s", pairs->items[index], pairs->items[index + 1]);
        if (!strings_sorted_contain(&lines, line)) {
            git_config_add(rest, pairs->items[index], pairs->items[index + 1]);
        }
        free(line);
    }
    strings_free(&lines);
}

static void add_selected(struct strings *result, const struct strings *pairs,
                         const struct strings *keys, bool listed)
{
    for (size_t index = 0; index < pairs->count; index += 2) {
        if (strings_contain(keys, pairs->items[index]) == listed) {
            git_config_add(result, pairs->items[index], pairs->items[index + 1]);
        }
    }
}

void git_settings_replace(struct strings *pairs, const struct strings *keys,
                          const struct strings *source)
{
    struct strings result = {0};
    add_selected(&result, pairs, keys, false);
    add_selected(&result, source, keys, true);
    strings_free(pairs);
    *pairs = result;
}
