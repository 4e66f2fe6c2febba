#include "runtime/files/match.h"

#include <stdlib.h>
#include <string.h>

static bool starts_crlf(struct bytes text, size_t position)
{
    return text.data[position] == '\r' && position + 1 < text.length &&
           text.data[position + 1] == '\n';
}

static void append_with(struct buffer *result, struct bytes text, const char *line_end)
{
    for (size_t start = 0; start < text.length;) {
        const char *const newline = memchr(text.data + start, '\n', text.length - start);
        const size_t end = newline != NULL ? (size_t)(newline - text.data) : text.length;
        const bool crlf = end > start && starts_crlf(text, end - 1);
        buffer_append(result, text.data + start, end - start - crlf);
        buffer_append_text(result, newline != NULL ? line_end : "");
        start = end + 1;
    }
}

/* Knuth, Morris and Pratt's step: how much of `wanted` has matched after one more byte. */
static uint32_t advance(struct bytes wanted, const uint32_t *borders, uint32_t matched, char byte)
{
    while (matched > 0 && (matched == wanted.length || wanted.data[matched] != byte)) {
        matched = borders[matched - 1];
    }
    return matched + (wanted.data[matched] == byte);
}

static size_t start_of(struct bytes text, size_t end, size_t length, bool folding)
{
    size_t start = end;
    for (; length > 0; length--) {
        start--;
        start -= folding && start > 0 && starts_crlf(text, start - 1);
    }
    return start;
}

/* With `folding`, the CR of each CRLF in the text is passed over. */
static struct matches search(struct bytes text, struct bytes wanted, bool folding,
                             struct match_visitor *visitor)
{
    struct matches found = {0};
    uint32_t *const borders = memory_zeroed(wanted.length * sizeof *borders);
    uint32_t wanted_lines = wanted.data[0] == '\n';
    for (size_t index = 1; index < wanted.length; index++) {
        borders[index] = advance(wanted, borders, borders[index - 1], wanted.data[index]);
        wanted_lines += wanted.data[index] == '\n';
    }
    uint32_t line = 1;
    uint32_t matched = 0;
    for (size_t index = 0; index < text.length; index++) {
        index += folding && starts_crlf(text, index);
        line += text.data[index] == '\n';
        matched = advance(wanted, borders, matched, text.data[index]);
        if (matched == wanted.length && found.count++ < MATCH_LINES_MAX) {
            found.lines[found.count - 1] = line - wanted_lines;
            found.end = found.count == 1 ? index + 1 : found.end;
        }
        if (matched == wanted.length && visitor != NULL) {
            visitor->visit(visitor, start_of(text, index + 1, wanted.length, folding), index + 1);
            matched = 0;
        }
    }
    free(borders);
    found.start = found.count > 0 ? start_of(text, (size_t)found.end, wanted.length, folding) : 0;
    return found;
}

struct matches match_each(struct bytes text, struct bytes wanted, struct match_visitor *visitor)
{
    struct matches found = {0};
    if (memchr(wanted.data, '\r', wanted.length) != NULL) {
        found = search(text, wanted, false, visitor);
    }
    struct buffer folded = {0};
    append_with(&folded, wanted, "\n");
    if (found.count == 0 && folded.length > 0) {
        found = search(text, buffer_bytes(&folded), true, visitor);
    }
    buffer_free(&folded);
    return found;
}

struct matches match_find(struct bytes text, struct bytes wanted)
{
    return match_each(text, wanted, NULL);
}

void match_line_ends(struct buffer *result, struct bytes added, struct bytes text, size_t position)
{
    const char *newline = memchr(text.data + position, '\n', text.length - position);
    newline = newline != NULL ? newline : memrchr(text.data, '\n', position);
    if (newline == NULL) {
        buffer_append(result, added.data, added.length);
    } else {
        append_with(result, added, newline > text.data && newline[-1] == '\r' ? "\r\n" : "\n");
    }
}
