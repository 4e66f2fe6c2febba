/* Reads a JSON object one member at a time. Parsing a batch whole would let one client's bad
 * escape, huge number or deep nesting lose every command in it, and would come before the host's
 * limits on a message. */
#ifndef SONBAL_OPENAI_JSON_PARTS_H
#define SONBAL_OPENAI_JSON_PARTS_H

#include "net/scan.h"

#include <jansson.h>

/* Sets values[i] to the text of the member of `object` called names[i], or to empty text. As in
 * jansson, a name may be spelled with escapes, and the last of two equal names counts. */
void json_parts_find(struct bytes object, const char *const *names, struct bytes *values,
                     size_t count);

/* A new reference; NULL for a value that is absent, invalid or longer than 128 KiB. */
json_t *json_parts_parse(struct bytes text);

#endif
