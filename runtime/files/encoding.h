/* The encoding that a byte order mark (BOM) declares for a file. Nothing here guesses one. */
#ifndef RUNTIME_FILES_ENCODING_H
#define RUNTIME_FILES_ENCODING_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* The longest BOM, code unit or character, in bytes. */
enum { ENCODING_BYTES_MAX = 4 };

enum file_encoding {
    ENCODING_UNDECLARED,
    ENCODING_UTF8_BOM,
    ENCODING_UTF32_LE, /* Its BOM starts with that of UTF-16LE, so it comes first. */
    ENCODING_UTF32_BE,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
    ENCODING_COUNT,
};

struct encoding_form {
    const char *name; /* As iconv spells it. */
    struct bytes bom;
    struct bytes newline; /* Its length is that of a code unit. */
    struct bytes crlf;
};

extern const struct encoding_form encodings[ENCODING_COUNT];

/* The encoding that the first bytes of a file declare. */
enum file_encoding encoding_declared(struct bytes start);

/* Whether it is UTF-16 or UTF-32, which must be converted before it can be shown or searched. */
bool encoding_is_wide(enum file_encoding encoding);

/* Each appends its input, converted to or from UTF-8. They fail with EILSEQ on invalid input. */
bool encoding_decode(enum file_encoding encoding, struct bytes raw, struct buffer *text);
bool encoding_encode(enum file_encoding encoding, struct bytes text, struct buffer *raw);

/* Decodes bytes that lie at `offset` in their file, for display. It leaves out the BOM, and puts
 * U+FFFD for what is not a whole character. */
bool encoding_show(enum file_encoding encoding, struct bytes raw, uint64_t offset,
                   struct buffer *text);

/* As text_fit, for bytes that lie at `offset` in their file. */
size_t encoding_fit(enum file_encoding encoding, struct bytes raw, uint64_t offset, size_t limit);

/* The length of the first `wanted` whole lines, or of as many as there are, which it counts. `raw`
 * starts at a code unit. */
size_t encoding_take_lines(enum file_encoding encoding, struct bytes raw, uint64_t wanted,
                           uint64_t *counted);

#endif
