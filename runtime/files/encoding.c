#include "runtime/files/encoding.h"

#include "runtime/base/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

enum { CHUNK_BYTES = 64 * 1024 };

const struct encoding_form encodings[ENCODING_COUNT] = {
    [ENCODING_UNDECLARED] = {"UTF-8", {"", 0}, {"\n", 1}, {"\r\n", 2}},
    [ENCODING_UTF8_BOM] = {"UTF-8", {"\xEF\xBB\xBF", 3}, {"\n", 1}, {"\r\n", 2}},
    [ENCODING_UTF32_LE] = {"UTF-32LE",
                           {"\xFF\xFE\0\0", 4},
                           {"\n\0\0\0", 4},
                           {"\r\0\0\0\n\0\0\0", 8}},
    [ENCODING_UTF32_BE] = {"UTF-32BE",
                           {"\0\0\xFE\xFF", 4},
                           {"\0\0\0\n", 4},
                           {"\0\0\0\r\0\0\0\n", 8}},
    [ENCODING_UTF16_LE] = {"UTF-16LE", {"\xFF\xFE", 2}, {"\n\0", 2}, {"\r\0\n\0", 4}},
    [ENCODING_UTF16_BE] = {"UTF-16BE", {"\xFE\xFF", 2}, {"\0\n", 2}, {"\0\r\0\n", 4}},
};

enum file_encoding encoding_declared(struct bytes start)
{
    for (enum file_encoding each = ENCODING_UTF8_BOM; each < ENCODING_COUNT; each++) {
        const struct bytes bom = encodings[each].bom;
        if (start.length >= bom.length && memcmp(start.data, bom.data, bom.length) == 0) {
            return each;
        }
    }
    return ENCODING_UNDECLARED;
}

bool encoding_is_wide(enum file_encoding encoding)
{
    return encodings[encoding].newline.length > 1;
}

/* Invalid input is an error if `skip` is 0. Otherwise each `skip` bytes of it become U+FFFD. */
static bool convert(const char *to, const char *from, struct bytes input, size_t skip,
                    struct buffer *output)
{
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1) {
        return false;
    }
    char *next = (char *)input.data;
    bool valid = true;
    while (valid && input.length > 0) {
        char *room = buffer_reserve(output, CHUNK_BYTES);
        size_t spare = CHUNK_BYTES;
        valid =
            iconv(converter, &next, &input.length, &room, &spare) != (size_t)-1 || errno == E2BIG;
        buffer_commit(output, CHUNK_BYTES - spare);
        if (!valid && skip > 0) {
            buffer_append_text(output, "\xEF\xBF\xBD");
            next += size_min(skip, input.length);
            input.length -= size_min(skip, input.length);
            valid = true;
        }
    }
    iconv_close(converter);
    errno = EILSEQ;
    return valid;
}

bool encoding_decode(enum file_encoding encoding, struct bytes raw, struct buffer *text)
{
    return convert("UTF-8", encodings[encoding].name, raw, 0, text);
}

bool encoding_encode(enum file_encoding encoding, struct bytes text, struct buffer *raw)
{
    return convert(encodings[encoding].name, "UTF-8", text, 0, raw);
}

/* How many bytes lie between `offset` and the start of the next code unit. */
static size_t misalignment(enum file_encoding encoding, uint64_t offset)
{
    const size_t unit = encodings[encoding].newline.length;
    return (size_t)((unit - offset % unit) % unit);
}

bool encoding_show(enum file_encoding encoding, struct bytes raw, uint64_t offset,
                   struct buffer *text)
{
    const struct encoding_form *const form = &encodings[encoding];
    const size_t start =
        size_min(raw.length, offset == 0 ? form->bom.length : misalignment(encoding, offset));
    return convert("UTF-8", form->name, (struct bytes){raw.data + start, raw.length - start},
                   form->newline.length, text);
}

size_t encoding_fit(enum file_encoding encoding, struct bytes raw, uint64_t offset, size_t limit)
{
    if (!encoding_is_wide(encoding)) {
        return text_fit(raw, limit);
    }
    const size_t unit = encodings[encoding].newline.length;
    size_t length = misalignment(encoding, offset);
    while (length + unit <= raw.length) {
        const unsigned high = (unsigned char)raw.data[length + (encoding == ENCODING_UTF16_LE)];
        const bool starts_pair = unit == 2 && (high & 0xFC) == 0xD8;
        const size_t end = length + (starts_pair ? 2 * unit : unit);
        if (end > limit && length > 0) {
            return raw.length <= limit ? raw.length : length;
        }
        length = end;
    }
    return length > 0 && length < raw.length && raw.length > limit ? length : raw.length;
}

size_t encoding_take_lines(enum file_encoding encoding, struct bytes raw, uint64_t wanted,
                           uint64_t *counted)
{
    const struct bytes newline = encodings[encoding].newline;
    const char *found = NULL;
    size_t length = 0;
    *counted = 0;
    for (size_t at = 0;
         *counted < wanted && (found = memchr(raw.data + at, '\n', raw.length - at)) != NULL;) {
        /* In a wide encoding, that byte may be only a part of some other character. */
        at = (size_t)(found - raw.data) + 1;
        const size_t unit = (at - 1) & ~(newline.length - 1);
        if (newline.length == 1 || (unit + newline.length <= raw.length &&
                                    memcmp(raw.data + unit, newline.data, newline.length) == 0)) {
            length = unit + newline.length;
            ++*counted;
        }
    }
    return length;
}
