/* Cutting and showing bytes that may or may not be UTF-8. */
#ifndef RUNTIME_BASE_TEXT_H
#define RUNTIME_BASE_TEXT_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* How many bytes on each side of a cut decide whether it splits a character. */
enum { TEXT_CONTEXT = 3 };

/* Whether `text` is UTF-8. It may hold NUL. */
bool text_is_valid(struct bytes text);

/* Return `position`, or if that is inside a valid character, the character's start or its end. */
size_t text_cut_before(struct bytes text, size_t position);
size_t text_cut_after(struct bytes text, size_t position);

/* The length of `text` without a last character whose remaining bytes have yet to arrive. */
size_t text_complete_length(struct bytes text);

/* The length of the longest start of `text` that fits `limit` and splits no character. So that a
 * reader always advances, a first character that is longer than the limit counts whole. */
size_t text_fit(struct bytes text, size_t limit);

enum text_escape {
    /* For a terminal or a log line: nothing that moves the cursor or reorders text is left. */
    TEXT_ESCAPE_CONTROLS,
    /* For a model: only NUL and what is not UTF-8. */
    TEXT_ESCAPE_BINARY,
};

/* Appends `text` as valid UTF-8, with \xNN for each byte that has to be escaped. */
void text_append_escaped(struct buffer *buffer, struct bytes text, enum text_escape escape);

/* Returns the byte at *cursor, or the one that %XX there stands for, and moves past it. */
char text_read_url_byte(const char **cursor);

bool text_starts_with(const char *text, const char *prefix);

/* Adds text to an FNV-1a hash. Stored names depend on it, so it never changes. */
#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t hash, const char *text);

/* Reads the decimal digits at *cursor and moves past them. Fails on none, or on overflow. */
bool text_read_number(const char **cursor, uint64_t *number);

#endif
