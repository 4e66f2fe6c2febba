#include "runtime/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The size of the character that starts at `position`, or 0 if none can. It may run past the end
 * of the text, when the bytes that are there are a valid beginning. */
static size_t character_size(struct bytes text, size_t position)
{
    const unsigned char *const bytes = (const unsigned char *)text.data + position;
    const unsigned lead = bytes[0];
    if (lead < 0x80) {
        return 1;
    }
    if (lead < 0xC2 || lead > 0xF4) {
        return 0;
    }
    const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates, and all past U+10FFFF. */
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t index = 1; index < size_min(size, text.length - position); index++) {
        if (bytes[index] < low || bytes[index] > high) {
            return 0;
        }
        low = 0x80;
        high = 0xBF;
    }
    return size;
}

static size_t whole_character_size(struct bytes text, size_t position)
{
    const size_t size = character_size(text, position);
    return size <= text.length - position ? size : 0;
}

/* Moves past bytes from 1 to 127, which is most text, a word at a time. It may stop short. */
static size_t skip_ascii(struct bytes text, size_t position)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word = 0;
    for (; text.length - position >= sizeof word; position += sizeof word) {
        memcpy(&word, text.data + position, sizeof word);
        if (((word | (word - ones)) & ones << 7) != 0) {
            break;
        }
    }
    return position;
}

bool text_is_valid(struct bytes text)
{
    size_t size = 1;
    for (size_t position = 0; size > 0 && (position = skip_ascii(text, position)) < text.length;
         position += size) {
        size = whole_character_size(text, position);
    }
    return size > 0;
}

size_t text_cut_before(struct bytes text, size_t position)
{
    for (size_t back = 1; back <= size_min(position, TEXT_CONTEXT); back++) {
        if (whole_character_size(text, position - back) > back) {
            return position - back;
        }
    }
    return position;
}

size_t text_cut_after(struct bytes text, size_t position)
{
    const size_t start = text_cut_before(text, position);
    return start == position ? position : start + character_size(text, start);
}

size_t text_complete_length(struct bytes text)
{
    for (size_t back = 1; back <= size_min(text.length, TEXT_CONTEXT); back++) {
        if (character_size(text, text.length - back) > back) {
            return text.length - back;
        }
    }
    return text.length;
}

size_t text_fit(struct bytes text, size_t limit)
{
    if (text.length <= limit) {
        return text.length;
    }
    const size_t length = text_cut_before(text, limit);
    return length > 0 ? length : text_cut_after(text, limit);
}

/* C0 and C1 controls, DEL, and the line separators and direction marks among U+2000 to U+207F. */
static bool is_control(const unsigned char *character)
{
    switch (character[0]) {
    case 0xC2:
        return character[1] < 0xA0;
    case 0xE2:
        return (character[1] == 0x80 && (character[2] == 0x8E || character[2] == 0x8F ||
                                         (character[2] >= 0xA8 && character[2] <= 0xAE))) ||
               (character[1] == 0x81 && character[2] >= 0xA6 && character[2] <= 0xA9);
    default:
        return character[0] < 0x20 || character[0] == 0x7F;
    }
}

void text_append_escaped(struct buffer *buffer, struct bytes text, enum text_escape escape)
{
    static const char digits[] = "0123456789abcdef";
    size_t plain = 0;
    size_t position = 0;
    while ((position = escape == TEXT_ESCAPE_BINARY ? skip_ascii(text, position) : position) <
           text.length) {
        const unsigned char *const next = (const unsigned char *)text.data + position;
        const size_t size = whole_character_size(text, position);
        if (size > 0 && !(escape == TEXT_ESCAPE_CONTROLS ? is_control(next) : *next == '\0')) {
            position += size;
            continue;
        }
        const char escaped[] = {'\\', 'x', digits[*next >> 4], digits[*next & 0xF]};
        buffer_append(buffer, text.data + plain, position - plain);
        buffer_append(buffer, escaped, sizeof escaped);
        plain = ++position;
    }
    if (position > plain) {
        buffer_append(buffer, text.data + plain, position - plain);
    }
}

char text_read_url_byte(const char **cursor)
{
    const char *const text = (*cursor)++;
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2])) {
        return text[0];
    }
    *cursor += 2;
    return (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_read_number(const char **cursor, uint64_t *number)
{
    if (!isdigit((unsigned char)**cursor)) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    *number = strtoull(*cursor, &end, 10);
    *cursor = end;
    return errno == 0;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    for (; *text != '\0'; text++) {
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}
