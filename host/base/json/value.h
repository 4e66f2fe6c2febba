/* Between C's values and jansson's. Each json_t * that is returned is a new reference. */
#ifndef HOST_BASE_JSON_VALUE_H
#define HOST_BASE_JSON_VALUE_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* A string, with \xNN for each byte that is not UTF-8; NULL for NULL, as the "o?" and "o*" of
 * json_pack expect of an absent value. */
json_t *value_of_text(const char *text);
json_t *value_of_texts(const struct strings *texts);

/* {encoding, bytes, data}, which loses nothing. Text with a few stray bytes also gets `text`. */
json_t *value_of_bytes(struct bytes content);

void value_append_base64(struct buffer *encoded, struct bytes content);

/* Appends what base64 text stands for. A NUL follows `text`. Returns false if it is not base64. */
bool value_decode_base64(struct bytes text, struct buffer *decoded);

/* The text of a string that holds no NUL; NULL for anything else. */
const char *value_text(const json_t *value);

/* The text of the member `key` of `object`, or `fallback` if that is not a string. */
const char *value_member(const json_t *object, const char *key, const char *fallback);

/* Whether the member `key` of `object` is the string `text`. */
bool value_member_is(const json_t *object, const char *key, const char *text);

/* Whether `value` is a number with no fraction. One too large to hold gives the nearest that is. */
bool value_integer(const json_t *value, int64_t *integer);

/* How much of `error->text` is the cause. The rest quotes the input, which may hold a secret. */
int value_cause_length(const json_error_t *error);

/* The text of a file that holds `value`: indented, with a final newline. The caller frees it. */
char *value_as_file(const json_t *value, unsigned indent);

/* Appends compact JSON. */
void value_append(struct buffer *buffer, const json_t *value);

/* Returns compact JSON, which the caller frees, and takes the reference to `value`. */
char *value_dump(json_t *value);

#endif
