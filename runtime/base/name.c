#include "runtime/base/name.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS_MAX = 4 };

/* A character that decomposes, or that combines with the one before it. */
struct character {
    uint32_t code;
    uint32_t combining_class;
    uint32_t parts[PARTS_MAX]; /* Its full canonical decomposition, padded with zeros. */
};

#include "runtime/base/decompositions.h"

/* The constants of Hangul syllable decomposition, from section 3.12 of the Unicode standard. */
enum {
    SYLLABLE_BASE = 0xAC00,
    SYLLABLE_COUNT = 11172,
    LEADING_BASE = 0x1100,
    VOWEL_BASE = 0x1161,
    VOWEL_COUNT = 21,
    TRAILING_BASE = 0x11A7,
    TRAILING_COUNT = 28,
};

/* A name in Normalization Form D. */
struct decomposed {
    uint32_t codes[NAME_MAX * PARTS_MAX];
    size_t count;
};

void name_escape(struct buffer *spelling, struct bytes name, size_t forced, enum text_escape escape)
{
    const size_t start = spelling->length;
    text_append_escaped(spelling, name, escape);
    if (forced == 0 && spelling->length - start == name.length) {
        return;
    }
    spelling->length = start;
    for (size_t at = 0; at < name.length;) {
        const char *const backslash = memchr(name.data + at, '\\', name.length - at);
        const size_t end = backslash != NULL ? (size_t)(backslash - name.data) : name.length;
        if (at < forced || at == end) {
            buffer_printf(spelling, "\\x%02x", (unsigned char)name.data[at++]);
        } else {
            text_append_escaped(spelling, (struct bytes){name.data + at, end - at}, escape);
            at = end;
        }
    }
}

bool name_unescape(struct buffer *name, const char *spelling)
{
    bool escaped = false;
    for (const char *next = spelling; *next != '\0'; next++) {
        char byte = *next;
        if (byte == '\\' && next[1] == 'x' && isxdigit((unsigned char)next[2]) &&
            isxdigit((unsigned char)next[3])) {
            byte = (char)strtoul((const char[]){next[2], next[3], '\0'}, NULL, 16);
            next += 3;
            escaped = true;
        }
        buffer_append(name, &byte, 1);
    }
    return escaped && strcspn(name->data, "/") == name->length && strcmp(name->data, ".") != 0 &&
           strcmp(name->data, "..") != 0;
}

bool name_is_ascii(struct bytes name)
{
    for (size_t index = 0; index < name.length; index++) {
        if ((unsigned char)name.data[index] >= 0x80) {
            return false;
        }
    }
    return true;
}

static int compare_codes(const void *key, const void *item)
{
    const uint32_t code = *(const uint32_t *)key;
    const struct character *const character = item;
    return (code > character->code) - (code < character->code);
}

static const struct character *look_up(uint32_t code)
{
    return code < characters[0].code ? NULL
                                     : bsearch(&code, characters, COUNT_OF(characters),
                                               sizeof *characters, compare_codes);
}

static uint32_t combining_class(uint32_t code)
{
    const struct character *const character = look_up(code);
    return character != NULL ? character->combining_class : 0;
}

/* Combining marks are kept sorted by class, so the order in which they were typed is forgotten. */
static void add_part(struct decomposed *name, uint32_t code)
{
    const uint32_t order = combining_class(code);
    size_t at = name->count++;
    for (; order > 0 && at > 0 && combining_class(name->codes[at - 1]) > order; at--) {
        name->codes[at] = name->codes[at - 1];
    }
    name->codes[at] = code;
}

static void add_character(struct decomposed *name, uint32_t code)
{
    const struct character *const character = look_up(code);
    const uint32_t syllable = code - SYLLABLE_BASE;
    if (syllable < SYLLABLE_COUNT) {
        add_part(name, LEADING_BASE + syllable / TRAILING_COUNT / VOWEL_COUNT);
        add_part(name, VOWEL_BASE + syllable / TRAILING_COUNT % VOWEL_COUNT);
        if (syllable % TRAILING_COUNT != 0) {
            add_part(name, TRAILING_BASE + syllable % TRAILING_COUNT);
        }
    } else if (character == NULL) {
        add_part(name, code);
    }
    for (size_t index = 0; character != NULL && index < PARTS_MAX; index++) {
        if (character->parts[index] != 0) {
            add_part(name, character->parts[index]);
        }
    }
}

static bool decompose(const char *text, struct decomposed *name)
{
    name->count = 0;
    if (strlen(text) > NAME_MAX || !text_is_valid(bytes_of_text(text))) {
        return false;
    }
    for (const unsigned char *next = (const unsigned char *)text; *next != '\0';) {
        const unsigned lead = *next++;
        uint32_t code = lead & (lead < 0x80   ? 0x7F
                                : lead < 0xE0 ? 0x1F
                                : lead < 0xF0 ? 0x0F
                                              : 0x07);
        while ((*next & 0xC0) == 0x80) {
            code = code << 6 | (*next++ & 0x3FU);
        }
        add_character(name, code);
    }
    return true;
}

bool name_is_equivalent(const char *first, const char *second)
{
    struct decomposed one;
    struct decomposed other;
    return decompose(first, &one) && decompose(second, &other) && one.count == other.count &&
           memcmp(one.codes, other.codes, one.count * sizeof *one.codes) == 0;
}

char *name_decompose(const char *name)
{
    static const unsigned leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    struct decomposed parts;
    if (!decompose(name, &parts) || parts.count == 0) {
        return memory_copy_text(name);
    }
    struct buffer text = {0};
    for (size_t index = 0; index < parts.count; index++) {
        const uint32_t code = parts.codes[index];
        unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        buffer_append(&text, &(char){(char)(leads[more] | code >> 6 * more)}, 1);
        while (more-- > 0) {
            buffer_append(&text, &(char){(char)(0x80 | (code >> 6 * more & 0x3F))}, 1);
        }
    }
    return text.data;
}
