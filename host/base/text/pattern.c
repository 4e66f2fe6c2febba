#include "host/base/text/pattern.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

bool pattern_word_matches(struct bytes patterns, const char *word)
{
    char *const copy = text_format("%.*s", (int)patterns.length, patterns.data);
    char *rest = copy;
    bool found = false;
    for (const char *pattern = NULL; !found && (pattern = strsep(&rest, "|")) != NULL;) {
        found = fnmatch(pattern, word, 0) == 0;
    }
    free(copy);
    return found;
}

bool pattern_text_matches(const char *expression, const char *text, bool if_unsure)
{
    regex_t compiled;
    if (regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB) != 0) {
        return if_unsure;
    }
    const int result = regexec(&compiled, text, 0, NULL, 0);
    regfree(&compiled);
    return result == 0 || (result != REG_NOMATCH && if_unsure);
}

bool pattern_lists_word(const char *list, struct bytes word)
{
    for (const char *item = list + 1; *list != '\0' && *item != '\0';) {
        const size_t length = strcspn(item, " ");
        if (length == word.length && memcmp(item, word.data, length) == 0) {
            return true;
        }
        item += length + 1;
    }
    return false;
}
