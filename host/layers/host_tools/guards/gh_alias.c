/* gh is then run with the expansion, so what was judged is what runs. */
#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { EXPANSIONS_MAX = 4, EXPANSION_BYTES_MAX = 256 * 1024 };

static const char unclear[] = "it is an alias that Sonbal cannot expand";

/* Each line is "NAME: EXPANSION". Later releases of gh print it as YAML, and so may quote it. */
static char *find_alias(const char *listing, const char *name)
{
    const size_t length = strlen(name);
    const char *line = listing;
    while (*line != '\0' && (strncmp(line, name, length) != 0 || line[length] != ':')) {
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    if (*line == '\0' || length == 0) {
        return NULL;
    }
    const char *text = line + length + 1;
    const bool quoted = text_starts_with(text, " '");
    text += quoted ? 2 : strspn(text, " \t");
    struct buffer expansion = {0};
    buffer_reserve(&expansion, 0);
    for (; *text != '\0' && (*text != '\n' || text[1] == ' '); text++) {
        if (quoted && *text == '\'' && *++text != '\'') {
            break;
        }
        buffer_append(&expansion, text, 1);
    }
    return expansion.data;
}

/* Splits as gh does: by blanks, quotes and backslashes, with nothing else special. */
static bool split(const char *text, struct strings *words)
{
    while (*(text += strspn(text, " \t\r\n")) != '\0') {
        struct buffer word = {0};
        char quote = '\0';
        for (; *text != '\0' && (quote != '\0' || strchr(" \t\r\n", *text) == NULL); text++) {
            if (*text == quote) {
                quote = '\0';
            } else if (quote == '\0' && (*text == '\'' || *text == '"')) {
                quote = *text;
            } else {
                text += *text == '\\' && quote != '\'' && text[1] != '\0';
                buffer_append(&word, text, 1);
            }
        }
        strings_add(words, buffer_text(&word));
        buffer_free(&word);
        if (quote != '\0') {
            return false;
        }
    }
    return true;
}

/* Puts arguments in for $1 to $9, and appends those that are left over. */
static bool expand(const char *expansion, size_t first, struct strings *arguments)
{
    struct buffer text = {0};
    size_t used = 0;
    bool complete = true;
    for (; complete && *expansion != '\0'; expansion++) {
        const bool placed = expansion[0] == '$' && expansion[1] >= '1' && expansion[1] <= '9';
        const size_t number = placed ? (size_t)(*++expansion - '0') : 0;
        complete = first + number <= arguments->count && text.length <= EXPANSION_BYTES_MAX;
        used = number > used ? number : used;
        if (!placed) {
            buffer_append(&text, expansion, 1);
        } else if (complete) {
            buffer_append_text(&text, arguments->items[first + number - 1]);
        }
    }
    struct strings words = {0};
    complete = complete && split(buffer_text(&text), &words) && words.count > 0;
    for (size_t index = first + used; complete && index < arguments->count; index++) {
        strings_add(&words, arguments->items[index]);
    }
    strings_free(complete ? arguments : &words);
    *arguments = complete ? words : *arguments;
    buffer_free(&text);
    return complete;
}

static struct verdict judge_shell(char *script, const struct strings *arguments)
{
    struct strings words = {0};
    for (const char *word = NULL; (word = strsep(&script, " \t\n!\"'`$();|&")) != NULL;) {
        strings_add(&words, word);
    }
    strings_extend(&words, arguments);
    const bool exposes = guards_exposes_credential(GH_NAME, &words);
    strings_free(&words);
    return exposes ? (struct verdict){VERDICT_REFUSE, guards_credential_reason}
                   : (struct verdict){VERDICT_ALWAYS_ASK, "it is an alias that runs a shell"};
}

/* Finds the alias that the first word is, or the first two are. */
static char *find_leading(const char *listing, const struct strings *arguments, size_t *words)
{
    struct gh_line line = gh_parse(arguments);
    const bool known = line.command != NULL;
    gh_line_free(&line);
    char *expansion = NULL;
    for (size_t count = 1; !known && !expansion && count <= size_min(2, arguments->count);
         count++) {
        char *const name = text_format("%s%s%s", arguments->items[0], count > 1 ? " " : "",
                                       count > 1 ? arguments->items[1] : "");
        expansion = find_alias(listing, name);
        *words = count;
        free(name);
    }
    return expansion;
}

struct verdict gh_expand_aliases(const char *listing, struct strings *arguments)
{
    struct verdict verdict = {VERDICT_RUN, NULL};
    size_t words = 0;
    char *expansion = NULL;
    for (int round = 0; verdict.kind == VERDICT_RUN &&
                        (expansion = find_leading(listing, arguments, &words)) != NULL;
         round++) {
        if (strchr("!|>\"", expansion[0]) != NULL) {
            verdict = judge_shell(expansion, arguments);
        } else if (round == EXPANSIONS_MAX || !expand(expansion, words, arguments)) {
            verdict = (struct verdict){VERDICT_ALWAYS_ASK, unclear};
        }
        free(expansion);
    }
    return verdict;
}
