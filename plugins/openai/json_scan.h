/* Finds where JSON values begin and end, without judging what is in them. Parsing a batch whole
 * would let one client's bad escape, huge number or deep nesting lose every command in it, and
 * would come before the host's limits on a message. */
#ifndef SONBAL_OPENAI_JSON_SCAN_H
#define SONBAL_OPENAI_JSON_SCAN_H

#include <jansson.h>
#include <stdbool.h>

struct json_span {
    const char *bytes;
    size_t length;
};

/* Steps inside a value that starts with `bracket`, or returns false. */
bool json_scan_enter(struct json_span *span, char bracket);

/* Takes the next element of an array, or the next name or value of an object, off the front of
 * `rest`. Returns false at the closing bracket, or where no whole value follows. */
bool json_scan_next(struct json_span *rest, struct json_span *value);

/* Sets values[i] to the member of `object` called names[i], or to an empty span. */
void json_scan_members(struct json_span object, const char *const *names, struct json_span *values,
                       size_t count);

/* A new reference; NULL for a value that is absent, invalid or longer than 128 KiB. */
json_t *json_scan_parse(struct json_span span);

#endif
