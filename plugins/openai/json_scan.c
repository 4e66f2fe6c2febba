#include "json_scan.h"

#include <string.h>

enum { PARSE_MAX = 128 * 1024 };

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

static void advance(struct json_span *span, size_t count)
{
    span->bytes += count;
    span->length -= count;
}

static void skip(struct json_span *span, const char *set)
{
    while (span->length > 0 && is_one_of(span->bytes[0], set)) {
        advance(span, 1);
    }
}

bool json_scan_enter(struct json_span *span, char bracket)
{
    skip(span, " \t\r\n");
    const bool found = span->length > 0 && span->bytes[0] == bracket;
    if (found) {
        advance(span, 1);
    }
    return found;
}

/* Where the string that opens at `index` closes, or the span's length. */
static size_t closing_quote(struct json_span span, size_t index)
{
    const char *quote;
    while ((quote = memchr(span.bytes + index + 1, '"', span.length - index - 1)) != NULL) {
        index = (size_t)(quote - span.bytes);
        size_t backslashes = 0;
        while (span.bytes[index - backslashes - 1] == '\\') {
            backslashes++;
        }
        if (backslashes % 2 == 0) {
            return index;
        }
    }
    return span.length;
}

/* The length of the value at the front, or 0. */
static size_t measure(struct json_span span)
{
    size_t depth = 0;
    for (size_t index = 0; index < span.length; index++) {
        const char byte = span.bytes[index];
        if (depth == 0 && is_one_of(byte, ",:]} \t\r\n")) {
            return index;
        }
        if (byte == '"') {
            index = closing_quote(span, index);
        } else if (byte == '[' || byte == '{') {
            depth++;
        } else if (byte == ']' || byte == '}') {
            depth--;
        }
    }
    return 0;
}

bool json_scan_next(struct json_span *rest, struct json_span *value)
{
    skip(rest, ",: \t\r\n");
    *value = (struct json_span){rest->bytes, measure(*rest)};
    advance(rest, value->length);
    return value->length > 0;
}

void json_scan_members(struct json_span object, const char *const *names, struct json_span *values,
                       size_t count)
{
    for (size_t index = 0; index < count; index++) {
        values[index] = (struct json_span){"", 0};
    }
    struct json_span key;
    struct json_span value;
    const bool entered = json_scan_enter(&object, '{');
    while (entered && json_scan_next(&object, &key) && json_scan_next(&object, &value)) {
        json_t *const name = json_scan_parse(key);
        for (size_t index = 0; json_is_string(name) && index < count; index++) {
            if (strcmp(json_string_value(name), names[index]) == 0) {
                values[index] = value;
            }
        }
        json_decref(name);
    }
}

json_t *json_scan_parse(struct json_span span)
{
    return span.length > 0 && span.length <= PARSE_MAX
               ? json_loadb(span.bytes, span.length, JSON_DECODE_ANY, NULL)
               : NULL;
}
