#include "host/layers/host_tools/grants/patterns.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMMAND_WORDS_MAX = 6,
    /* The work for one call is counted in bytes of text, with a fixed cost for each reading. */
    WORK_MAX = 16 * 1024 * 1024,
    READING_COST = 64,
};

enum role {
    ROLE_WORD,   /* A command or an operand. */
    ROLE_OPTION, /* -x, --name=value, cargo's +nightly, make's NAME=value, or an empty argument. */
    ROLE_EITHER, /* It follows a flag, and so is that flag's value or a word. */
};

static bool is_option(const char *argument)
{
    const size_t name = strcspn(argument, "= /");
    return argument[0] == '\0' || argument[0] == '-' || argument[0] == '+' || argument[name] == '=';
}

static bool follows_flag(const struct strings *arguments, size_t index)
{
    const char *const before = index > 0 ? arguments->items[index - 1] : "";
    return before[0] == '-' && strchr(before, '=') == NULL;
}

static enum role role_of(const struct strings *arguments, size_t index)
{
    return is_option(arguments->items[index]) ? ROLE_OPTION
           : follows_flag(arguments, index)   ? ROLE_EITHER
                                              : ROLE_WORD;
}

/* Tries the readings of one call against one deny pattern. Each word in the buffers has a space
 * before it. */
struct search {
    const struct strings *arguments;
    regex_t pattern;
    bool anchored;
    struct buffer kept;
    struct buffer skipped;
    struct buffer text;
    size_t work;
};

static void append_word(struct buffer *buffer, const char *word)
{
    buffer_append_text(buffer, " ");
    buffer_append_text(buffer, word);
}

static bool text_matches(struct search *search)
{
    const char *const text = buffer_text(&search->text) + (search->text.length > 0);
    search->work += search->text.length + READING_COST;
    return regexec(&search->pattern, text, 0, NULL, 0) != REG_NOMATCH;
}

/* Tries the words that were kept and the arguments from `next` on, and then the same with the
 * skipped flags at the end, where a pattern such as "^push .*--force" expects them. */
static bool reading_matches(struct search *search, size_t next)
{
    buffer_cut(&search->text, 0);
    buffer_append_text(&search->text, buffer_text(&search->kept));
    for (size_t index = next; index < search->arguments->count; index++) {
        append_word(&search->text, search->arguments->items[index]);
    }
    if (text_matches(search)) {
        return true;
    }
    buffer_append_text(&search->text, buffer_text(&search->skipped));
    return search->skipped.length > 0 && text_matches(search);
}

static bool could_be_command(const char *argument)
{
    return isalpha((unsigned char)argument[0]) && strpbrk(argument, " /") == NULL;
}

/* Skips the flags from `start` on, one by one, until `words` more words have been kept. It calls
 * itself to read a possible value as a word, so it nests at most COMMAND_WORDS_MAX deep. */
static bool search_from(struct search *search, size_t start, unsigned words)
{
    const struct strings *const arguments = search->arguments;
    bool found = false;
    for (size_t index = start;
         !found && words > 0 && index < arguments->count && search->work <= WORK_MAX; index++) {
        const char *const argument = arguments->items[index];
        const enum role role = role_of(arguments, index);
        if (role == ROLE_WORD) {
            append_word(&search->kept, argument);
            words -= search->anchored;
            continue;
        }
        if (role == ROLE_EITHER && could_be_command(argument)) {
            const size_t kept = search->kept.length;
            const size_t skipped = search->skipped.length;
            append_word(&search->kept, argument);
            found = search_from(search, index + 1, words - 1);
            buffer_cut(&search->kept, kept);
            buffer_cut(&search->skipped, skipped);
        }
        append_word(&search->skipped, argument);
        found = found || reading_matches(search, index + 1);
    }
    return found;
}

/* Estimates from above how many words a pattern spells out, by counting what could match a space.
 * Flags after that many words cannot hide a match. */
static unsigned count_words(const char *pattern)
{
    unsigned words = 1;
    for (const char *at = pattern; *at != '\0'; at++) {
        words += *at == '{' ? COMMAND_WORDS_MAX : strchr(" .[\\", *at) != NULL;
    }
    return words < COMMAND_WORDS_MAX ? words : COMMAND_WORDS_MAX;
}

static enum denial try_denial(struct search *search, const char *pattern)
{
    if (regcomp(&search->pattern, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        return DENIAL_AS_WRITTEN;
    }
    buffer_cut(&search->kept, 0);
    buffer_cut(&search->skipped, 0);
    search->anchored = pattern[0] == '^';
    const enum denial denial = reading_matches(search, 0)                     ? DENIAL_AS_WRITTEN
                               : search_from(search, 0, count_words(pattern)) ? DENIAL_WITHOUT_FLAGS
                               : search->work > WORK_MAX                      ? DENIAL_UNSURE
                                                                              : DENIAL_NONE;
    regfree(&search->pattern);
    return denial;
}

/* People write "^cloud destroy" for "^destroy". Returns the pattern with an anchor in place of the
 * tool's name wherever that starts an alternative. The caller frees it. */
static char *without_name(const char *pattern, const char *name)
{
    struct buffer rest = {0};
    const size_t length = strlen(name);
    for (const char *at = pattern; *at != '\0';) {
        const char before = *(at > pattern ? at - 1 : "|");
        if (strchr("^|(", before) != NULL && strncmp(at, name, length) == 0 && at[length] == ' ' &&
            at[length + 1] != '{') {
            buffer_append_text(&rest, before == '^' ? "" : "^");
            at += length + strspn(at + length, " +*?");
        } else {
            buffer_append(&rest, at++, 1);
        }
    }
    return buffer_finish(&rest);
}

enum denial patterns_deny(const struct strings *patterns, const char *name,
                          const struct strings *arguments)
{
    struct search search = {.arguments = arguments};
    enum denial worst = DENIAL_NONE;
    for (size_t index = 0; worst != DENIAL_AS_WRITTEN && index < patterns->count; index++) {
        const char *const pattern = patterns->items[index];
        char *const shorter = without_name(pattern, name);
        enum denial denial = try_denial(&search, pattern);
        if (denial == DENIAL_NONE && strcmp(shorter, pattern) != 0) {
            denial = try_denial(&search, shorter);
        }
        free(shorter);
        worst = denial > worst ? denial : worst;
    }
    buffer_free(&search.kept);
    buffer_free(&search.skipped);
    buffer_free(&search.text);
    return worst;
}

/* Joins the arguments. With `mark_spaces`, white space inside an argument that may stand before
 * the command becomes a control character, so that it cannot pass for the end of that argument. */
static char *join(const struct strings *arguments, bool mark_spaces)
{
    struct buffer text = {0};
    for (size_t index = 0; index < arguments->count; index++) {
        buffer_append_text(&text, index > 0 ? " " : "");
        const size_t start = text.length;
        buffer_append_text(&text, arguments->items[index]);
        mark_spaces =
            mark_spaces && role_of(arguments, index) != ROLE_WORD && index + 1 < arguments->count;
        for (size_t at = start; mark_spaces && at < text.length; at++) {
            if (isspace((unsigned char)text.data[at])) {
                text.data[at] = '\x01';
            }
        }
    }
    return buffer_finish(&text);
}

/* Whether a match starts with the text, in a word, or at the name of a flag. */
static bool matches_outside_values(const regex_t *pattern, const char *text,
                                   const struct strings *arguments)
{
    size_t index = 0;
    size_t start = 0; /* Where the argument at `index` is in the text. */
    size_t from = 0;
    regmatch_t match;
    while (regexec(pattern, text + from, 1, &match, from > 0 ? REG_NOTBOL : 0) == 0) {
        const size_t found = from + (size_t)match.rm_so;
        if (found == 0) {
            return true;
        }
        /* A match that starts with the space before an argument belongs to that argument. */
        while (index < arguments->count && found >= start + strlen(arguments->items[index])) {
            start += strlen(arguments->items[index++]) + 1;
        }
        if (index == arguments->count) {
            return false;
        }
        const char *const argument = arguments->items[index];
        if (role_of(arguments, index) == ROLE_WORD ||
            (argument[0] == '-' ? found <= start + strspn(argument, "-")
                                : found <= start && !follows_flag(arguments, index))) {
            return true;
        }
        from = start + strlen(argument);
    }
    return false;
}

bool patterns_allow(const struct strings *patterns, const struct strings *arguments)
{
    char *const plain = join(arguments, false);
    char *const marked = join(arguments, true);
    bool found = false;
    for (size_t index = 0; !found && index < patterns->count; index++) {
        regex_t pattern;
        if (regcomp(&pattern, patterns->items[index], REG_EXTENDED) == 0) {
            found = matches_outside_values(&pattern, plain, arguments) &&
                    matches_outside_values(&pattern, marked, arguments);
            regfree(&pattern);
        }
    }
    free(marked);
    free(plain);
    return found;
}
