/* A command line either is refused or gives words, and those come back the same once quoted. */
#include "tests/fuzz/fuzz.h"

#include "host/layers/project/split.h"

#include <stdlib.h>
#include <string.h>

static void append_quoted(struct buffer *line, const char *word)
{
    buffer_append_text(line, " '");
    for (; *word != '\0'; word++) {
        buffer_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    }
    buffer_append_text(line, "'");
}

static void check_again(const struct strings *words)
{
    struct buffer line = {0};
    struct strings assignments = {0};
    struct strings again = {0};
    for (size_t index = 0; index < words->count; index++) {
        append_quoted(&line, words->items[index]);
    }
    REQUIRE(split_command(buffer_text(&line), &assignments, &again) == NULL);
    REQUIRE(assignments.count == 0 && again.count == words->count);
    for (size_t index = 0; index < words->count; index++) {
        REQUIRE(strcmp(again.items[index], words->items[index]) == 0);
    }
    strings_free(&again);
    buffer_free(&line);
}

void fuzz_one(struct bytes input)
{
    char *const line = strndup(input.data, input.length);
    struct strings assignments = {0};
    struct strings words = {0};
    char *const problem = split_command(line, &assignments, &words);
    if (problem == NULL) {
        REQUIRE(words.count > 0 && words.count <= SPLIT_WORDS_MAX);
        for (size_t index = 0; index < assignments.count; index++) {
            REQUIRE(strchr(assignments.items[index] + 1, '=') != NULL);
        }
        check_again(&words);
    }
    strings_free(&assignments);
    strings_free(&words);
    free(problem);
    free(line);
}
