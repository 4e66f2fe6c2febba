#include "net/scan.h"

#include <string.h>

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

static bool opens(char byte)
{
    return byte == '{' || byte == '[';
}

static bool closes(char byte)
{
    return byte == '}' || byte == ']';
}

static bool separates(char byte)
{
    return is_space(byte) || byte == ',' || byte == ':';
}

/* Where the string at `start` ends, or NULL if it does not. */
static const char *string_end(const char *start, const char *end)
{
    const char *quote = start;
    while ((quote = memchr(quote + 1, '"', (size_t)(end - quote - 1))) != NULL) {
        const char *escapes = quote;
        while (escapes[-1] == '\\') {
            escapes--;
        }
        if ((quote - escapes) % 2 == 0) {
            return quote + 1;
        }
    }
    return NULL;
}

/* Takes a bracket, a string or a word from the front of `rest`. It is empty if there is none. */
static struct bytes take_token(struct bytes *rest)
{
    const char *const end = rest->data + rest->length;
    const char *start = rest->data;
    while (start < end && separates(*start)) {
        start++;
    }
    const char *stop = start;
    if (start < end && *start == '"') {
        stop = string_end(start, end);
    } else if (start < end && (opens(*start) || closes(*start))) {
        stop++;
    } else {
        while (stop < end && !separates(*stop) && !opens(*stop) && !closes(*stop) && *stop != '"') {
            stop++;
        }
    }
    if (stop == NULL) {
        start = stop = end;
    }
    *rest = (struct bytes){stop, (size_t)(end - stop)};
    return (struct bytes){start, (size_t)(stop - start)};
}

struct scan_size scan_measure(struct bytes text)
{
    struct scan_size size = {0};
    size_t depth = 0;
    struct bytes token;
    while ((token = take_token(&text)).length > 0) {
        while (text.length > 0 && is_space(text.data[0])) {
            text = (struct bytes){text.data + 1, text.length - 1};
        }
        const bool is_key = token.data[0] == '"' && text.length > 0 && text.data[0] == ':';
        if (closes(token.data[0])) {
            depth -= depth > 0;
        } else if (!is_key) {
            size.values++;
            depth += opens(token.data[0]);
            size.depth = depth > size.depth ? depth : size.depth;
        }
    }
    return size;
}

bool scan_enter(struct scan *scan, struct bytes text)
{
    *scan = (struct scan){.rest = text};
    const struct bytes first = take_token(&scan->rest);
    scan->in_object = first.length > 0 && first.data[0] == '{';
    return first.length > 0 && opens(first.data[0]);
}

bool scan_next(struct scan *scan)
{
    if (scan->in_object) {
        scan->key = take_token(&scan->rest);
        if (scan->key.length == 0 || scan->key.data[0] != '"') {
            return false;
        }
    }
    const struct bytes first = take_token(&scan->rest);
    if (first.length == 0 || closes(first.data[0])) {
        return false;
    }
    for (size_t depth = opens(first.data[0]); depth > 0;) {
        const struct bytes token = take_token(&scan->rest);
        if (token.length == 0) {
            return false;
        }
        depth = depth + opens(token.data[0]) - closes(token.data[0]);
    }
    scan->value = (struct bytes){first.data, (size_t)(scan->rest.data - first.data)};
    /* Inside a container something always follows, and a number may have been cut short. */
    return scan->rest.length > 0;
}

struct bytes scan_member(struct bytes object, const char *name)
{
    const size_t length = strlen(name);
    struct scan scan;
    const bool entered = scan_enter(&scan, object) && scan.in_object;
    while (entered && scan_next(&scan)) {
        if (scan.key.length == length + 2 && memcmp(scan.key.data + 1, name, length) == 0) {
            return scan.value;
        }
    }
    return (struct bytes){"", 0};
}
