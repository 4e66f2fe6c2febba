#include "host/layers/project/split.h"

#include <ctype.h>
#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

struct word {
    struct buffer text;
    struct buffer bare; /* The same, with a letter in place of all that was quoted. */
};

static bool is_one_of(char letter, const char *letters)
{
    return letter != '\0' && strchr(letters, letter) != NULL;
}

static char *needs_shell(char letter, const char *meaning)
{
    return text_format("'%c' is %s, and there is no shell; put it in single quotes to pass it as "
                       "it is, or write a script and run that",
                       letter, meaning);
}

/* The length of a backslash and the line end after it, which a shell drops; otherwise 0. */
static size_t continuation(const char *text)
{
    return strncmp(text, "\\\n", 2) == 0 ? 2 : strncmp(text, "\\\r\n", 3) == 0 ? 3 : 0;
}

/* A "$" that nothing meaningful follows stands for itself, as at the end of a pattern. */
static bool substitutes(const char *text)
{
    return text[0] == '`' || (text[0] == '$' && (is_one_of(text[1], NAME_LETTERS "{([@*#?-$!") ||
                                                 continuation(text + 1) > 0));
}

static char *read_quoted(const char **cursor, struct word *word)
{
    const char quote = **cursor;
    const char *at = *cursor + 1;
    while (*at != quote) {
        if (*at == '\0') {
            return text_format("a %c is never closed; close it, or put a backslash before it",
                               quote);
        }
        if (quote == '"' && substitutes(at)) {
            return needs_shell(*at, "an expansion, even in double quotes");
        }
        if (quote == '"' && continuation(at) > 0) {
            at += continuation(at);
        } else {
            at += quote == '"' && *at == '\\' && is_one_of(at[1], "$`\"\\");
            buffer_append(&word->text, at++, 1);
        }
    }
    buffer_append_text(&word->bare, "%");
    *cursor = at + 1;
    return NULL;
}

static char *read_word(const char **cursor, struct word *word)
{
    char *problem = NULL;
    while (problem == NULL && **cursor != '\0' && !is_one_of(**cursor, " \t\r\n")) {
        const char *const at = *cursor;
        if (continuation(at) > 0) {
            *cursor += continuation(at);
        } else if (is_one_of(*at, "'\"")) {
            problem = read_quoted(cursor, word);
        } else if (is_one_of(*at, "|&;<>()")) {
            problem = needs_shell(*at, "an operator");
        } else if (substitutes(at) || (*at == '$' && is_one_of(at[1], "'\""))) {
            problem = needs_shell(*at, "an expansion");
        } else {
            const bool escaped = *at == '\\' && at[1] != '\0';
            buffer_append(&word->text, at + escaped, 1);
            buffer_append(&word->bare, escaped ? "%" : at, 1);
            *cursor += 1 + escaped;
        }
    }
    return problem;
}

/* Where the value of NAME=value starts, or NULL if the word has another form. */
static const char *assigned_value(const char *bare)
{
    const size_t length = strspn(bare, NAME_LETTERS);
    return length > 0 && bare[length] == '=' && !isdigit((unsigned char)bare[0]) ? bare + length + 1
                                                                                 : NULL;
}

static char *check_expansions(const char *bare, bool is_assignment)
{
    const char *const value = assigned_value(bare);
    if (bare[0] == '~' || (value != NULL && (value[0] == '~' || strstr(value, ":~") != NULL))) {
        return needs_shell('~', "an expansion");
    }
    if (is_assignment) {
        return NULL;
    }
    const char *const bracket = strchr(bare, '[');
    const char *wildcard = strpbrk(bare, "*?");
    wildcard = wildcard == NULL && bracket != NULL && strchr(bracket, ']') ? bracket : wildcard;
    if (wildcard != NULL) {
        return needs_shell(*wildcard, "a wildcard");
    }
    const char *const brace = strchr(bare, '{');
    const char *const closing = brace != NULL ? strrchr(brace, '}') : NULL;
    unsigned depth = 0;
    for (const char *at = brace; closing != NULL && at < closing; at++) {
        depth = *at == '{' ? depth + 1 : depth - (*at == '}' && depth > 0);
        if (depth > 0 && (*at == ',' || strncmp(at, "..", 2) == 0)) {
            return needs_shell('{', "the start of a list to expand");
        }
    }
    return NULL;
}

/* Passes over space and comments. Returns whether a line ended there. */
static bool skip_space(const char **cursor)
{
    bool line_ended = false;
    while (is_one_of(**cursor, " \t\r\n#") || continuation(*cursor) > 0) {
        line_ended = line_ended || **cursor == '\n';
        *cursor += **cursor == '#'    ? strcspn(*cursor, "\n")
                   : **cursor == '\\' ? continuation(*cursor)
                                      : 1;
    }
    return line_ended;
}

char *split_command(const char *line, struct strings *assignments, struct strings *words)
{
    char *problem = NULL;
    skip_space(&line);
    while (problem == NULL && *line != '\0') {
        struct word word = {0};
        problem = read_word(&line, &word);
        const char *const bare = buffer_text(&word.bare);
        const bool is_assignment = words->count == 0 && assigned_value(bare) != NULL;
        problem = problem != NULL ? problem : check_expansions(bare, is_assignment);
        strings_add(is_assignment ? assignments : words, buffer_text(&word.text));
        buffer_free(&word.text);
        buffer_free(&word.bare);
        if (problem == NULL && skip_space(&line) && *line != '\0') {
            problem =
                memory_copy_text("a new line starts a second command; make one call for each, "
                                 "or write a script and run that");
        } else if (problem == NULL && assignments->count + words->count > SPLIT_WORDS_MAX) {
            problem = text_format("it has over %d words; make several calls", SPLIT_WORDS_MAX);
        }
    }
    if (problem == NULL && (words->count == 0 || words->items[0][0] == '\0')) {
        problem = memory_copy_text("it names no program; start with one, as in: ls -l");
    }
    return problem;
}
