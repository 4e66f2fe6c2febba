/* git's files, which commands can write. The input is read as settings, an index and a `.git` file.
 * Settings that are written out read back the same, with or without their logins, and marking an
 * index's entries sets one bit of each and nothing else. */
#include "tests/fuzz/fuzz.h"

#include "runtime/git/config.h"
#include "runtime/git/index.h"
#include "runtime/git/pointer.h"
#include "runtime/git/settings.h"

#include <stdlib.h>
#include <string.h>

static void check_round_trip(const struct strings *pairs)
{
    struct buffer text = {0};
    struct strings again = {0};
    struct strings differing = {0};
    git_config_render(pairs, &text);
    git_config_parse(buffer_text(&text), &again);
    REQUIRE(again.count == pairs->count);
    for (size_t index = 0; index < pairs->count; index++) {
        REQUIRE(strcmp(again.items[index], pairs->items[index]) == 0);
    }
    git_settings_compare(pairs, &again, &differing);
    REQUIRE(differing.count == 0);
    strings_free(&again);
    buffer_free(&text);
}

static void try_settings(const char *text)
{
    struct strings pairs = {0};
    struct strings clean = {0};
    struct strings keys = {0};
    git_config_parse(text, &pairs);
    check_round_trip(&pairs);
    for (size_t index = 0; index < pairs.count; index += 2) {
        const char *const key = pairs.items[index];
        REQUIRE(!git_setting_is_include(key) ||
                !git_setting_is_harmless(key, pairs.items[index + 1]));
    }
    const bool had_logins = git_settings_remove_logins(&pairs, &clean);
    check_round_trip(&clean);
    git_settings_compare(&pairs, &clean, &keys);
    REQUIRE(had_logins == (keys.count > 0));
    git_settings_replace(&clean, &keys, &pairs);
    strings_free(&keys);
    git_settings_compare(&pairs, &clean, &keys);
    REQUIRE(keys.count == 0);
    strings_free(&clean);
    strings_free(&pairs);
}

static void try_index(struct bytes original, size_t hash_size)
{
    struct buffer index = {0};
    buffer_append(&index, original.data, original.length);
    const bool is_valid = git_index_assume_unchanged(&index, "", hash_size);
    REQUIRE(bytes_equal(buffer_bytes(&index), original));
    REQUIRE(git_index_assume_unchanged(&index, "src/", hash_size) == is_valid);
    for (size_t at = 0; at < original.length; at++) {
        REQUIRE(index.data[at] == original.data[at] ||
                index.data[at] == (char)(original.data[at] | 0x80));
    }
    buffer_free(&index);
}

static void try_pointer(const char *text)
{
    char *const path = git_pointer_parse("/top", ".git", text);
    REQUIRE(path == NULL || (path[0] == '/' && strchr("\r\n", path[strlen(path) - 1]) == NULL));
    free(path);
}

void fuzz_one(struct bytes input)
{
    char *const text = fuzz_string(input);
    try_settings(text);
    try_pointer(text);
    try_index(input, 20);
    try_index(input, 32);
    free(text);
}
