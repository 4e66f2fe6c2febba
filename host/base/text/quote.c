#include "host/base/text/quote.h"

#include "runtime/base/text.h"

#include <string.h>

static const char plain[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";

static bool is_plain(const char *word)
{
    return word[0] != '\0' && word[strspn(word, plain)] == '\0';
}

void quote_word(struct buffer *output, const char *word)
{
    if (is_plain(word)) {
        buffer_append_text(output, word);
        return;
    }
    buffer_append_text(output, "\"");
    while (*word != '\0') {
        const size_t length = strcspn(word, "\"\\");
        text_append_escaped(output, (struct bytes){word, length}, TEXT_ESCAPE_CONTROLS);
        word += length;
        if (*word != '\0') {
            buffer_printf(output, "\\%c", *word++);
        }
    }
    buffer_append_text(output, "\"");
}

char *quote_words(const struct strings *words)
{
    struct buffer line = {0};
    for (size_t index = 0; index < words->count; index++) {
        buffer_append_text(&line, index > 0 ? " " : "");
        quote_word(&line, words->items[index]);
    }
    return buffer_finish(&line);
}

void quote_for_shell(struct buffer *output, const char *word)
{
    buffer_append_text(output, "'");
    for (; *word != '\0'; word++) {
        buffer_printf(output, *word == '\'' ? "'\\%c'" : "%c", *word);
    }
    buffer_append_text(output, "'");
}

void quote_if_needed(struct buffer *output, const char *word)
{
    (is_plain(word) ? buffer_append_text : quote_for_shell)(output, word);
}

void quote_for_glob(struct buffer *output, const char *text)
{
    for (; *text != '\0'; text++) {
        buffer_printf(output, "%s%c", strchr("*?[\\", *text) != NULL ? "\\" : "", *text);
    }
}
