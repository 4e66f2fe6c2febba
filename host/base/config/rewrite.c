#include "host/base/config/rewrite.h"

#include "host/base/json/value.h"
#include "net/scan.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_INDENT = 2 };

/* An object or an array that is being written. */
struct container {
    struct buffer *output;
    struct bytes space; /* What stood before the latest of its old members. */
    size_t count;       /* Of the members that were written. */
};

static void rewrite_value(struct buffer *output, struct bytes text, json_t *old, json_t *new);

static void append(struct buffer *output, const char *start, const char *end)
{
    buffer_append(output, start, (size_t)(end - start));
}

static struct bytes space_before(const char *end)
{
    const char *start = end;
    while (strchr(" \t\r\n", start[-1]) != NULL) {
        start--;
    }
    return (struct bytes){start, (size_t)(end - start)};
}

static bool breaks_line(struct bytes space)
{
    return memchr(space.data, '\n', space.length) != NULL;
}

static void begin_member(struct container *container)
{
    if (container->count++ > 0) {
        buffer_append_text(container->output, ",");
    }
    buffer_append(container->output, container->space.data, container->space.length);
}

/* With `space` that breaks the line, an object takes a line for each member. */
static void append_new(struct buffer *output, const json_t *value, struct bytes space)
{
    const size_t indent = breaks_line(space) ? JSON_INDENT(USUAL_INDENT) : 0;
    char *const text = json_dumps(value, JSON_ENCODE_ANY | indent);
    if (text == NULL) {
        memory_exhausted();
    }
    for (const char *byte = text; *byte != '\0'; byte++) {
        buffer_append(output, *byte == '\n' ? space.data : byte, *byte == '\n' ? space.length : 1);
    }
    free(text);
}

static void add_member(struct container *container, const char *key, const json_t *value)
{
    begin_member(container);
    if (container->count > 1 && container->space.length == 0) {
        buffer_append_text(container->output, " ");
    }
    if (key != NULL) {
        json_t *const name = json_string(key);
        append_new(container->output, name, container->space);
        buffer_append_text(container->output, ": ");
        json_decref(name);
    }
    append_new(container->output, value, container->space);
}

/* Nesting is bounded when a document is loaded. */
/* NOLINTBEGIN(misc-no-recursion) */
static void rewrite_members(struct container *container, struct scan *scan, json_t *old,
                            json_t *new)
{
    const char *key = NULL;
    json_t *value = NULL;
    /* jansson keeps an object's members in the order of the text. */
    json_object_foreach (old, key, value) {
        scan_next(scan);
        container->space = space_before(scan->key.data);
        if (json_object_get(new, key) != NULL) {
            begin_member(container);
            append(container->output, scan->key.data, scan->value.data);
            rewrite_value(container->output, scan->value, value, json_object_get(new, key));
        }
    }
    json_object_foreach (new, key, value) {
        if (json_object_get(old, key) == NULL) {
            add_member(container, key, value);
        }
    }
}

/* Where two items differ, the lengths that remain tell a removal or an insertion from a change. */
static void rewrite_items(struct container *container, struct scan *scan, json_t *old, json_t *new)
{
    size_t next = 0;
    for (size_t index = 0; index < json_array_size(old) && scan_next(scan); index++) {
        json_t *const item = json_array_get(old, index);
        const size_t remaining = json_array_size(old) - index;
        container->space = space_before(scan->value.data);
        while (json_array_size(new) - next > remaining &&
               !json_equal(item, json_array_get(new, next))) {
            add_member(container, NULL, json_array_get(new, next++));
        }
        if (json_array_size(new) - next >= remaining ||
            json_equal(item, json_array_get(new, next))) {
            begin_member(container);
            rewrite_value(container->output, scan->value, item, json_array_get(new, next++));
        }
    }
    while (next < json_array_size(new)) {
        add_member(container, NULL, json_array_get(new, next++));
    }
}

static void rewrite_value(struct buffer *output, struct bytes text, json_t *old, json_t *new)
{
    struct scan scan;
    if (json_equal(old, new)) {
        buffer_append(output, text.data, text.length);
    } else if (json_typeof(old) != json_typeof(new) || !scan_enter(&scan, text)) {
        append_new(output, new, bytes_of_text(""));
    } else {
        const char *const end = text.data + text.length;
        struct container container = {output, bytes_of_text(""), 0};
        append(output, text.data, text.data + 1);
        (scan.in_object ? rewrite_members : rewrite_items)(&container, &scan, old, new);
        append(output, container.count > 0 ? space_before(end - 1).data : end - 1, end);
    }
}
/* NOLINTEND(misc-no-recursion) */

char *document_rewrite(const struct document *document)
{
    const char *const text = buffer_text(&document->text);
    json_t *const old = json_loadb(text, document->text.length, 0, NULL);
    if (json_object_size(old) == 0) {
        json_decref(old);
        return value_as_file(document->root, USUAL_INDENT);
    }
    const char *const start = strchr(text, '{');
    const char *const end = strrchr(text, '}') + 1;
    struct buffer output = {0};
    buffer_append_text(&output, document->has_mark ? "\xEF\xBB\xBF" : "");
    append(&output, text, start);
    rewrite_value(&output, (struct bytes){start, (size_t)(end - start)}, old, document->root);
    buffer_append_text(&output, end);
    json_decref(old);
    return buffer_finish(&output);
}
