#include "runtime/base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

bool bytes_equal(struct bytes first, struct bytes second)
{
    return first.length == second.length &&
           (first.length == 0 || memcmp(first.data, second.data, first.length) == 0);
}

bool bytes_contain(struct bytes text, struct bytes part)
{
    return memmem(text.data, text.length, part.data, part.length) != NULL;
}

struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size >= BUFFER_MAX - buffer->length) {
        memory_exhausted();
    }
    const size_t needed = buffer->length + size + 1;
    if (buffer->data == NULL || needed > buffer->capacity) {
        const size_t doubled = buffer->capacity > 0 ? 2 * buffer->capacity : FIRST_CAPACITY;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = memory_resize(buffer->data, buffer->capacity);
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (length > 0) {
        memcpy(buffer_reserve(buffer, length), data, length);
        buffer_commit(buffer, length);
    }
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *const room = buffer_reserve(buffer, 0);
    const size_t size = buffer->capacity - buffer->length;
    const int result = vsnprintf(room, size, format, arguments);
    const size_t length = result > 0 ? (size_t)result : 0;
    if (length >= size) {
        vsnprintf(buffer_reserve(buffer, length), length + 1, format, again);
    }
    va_end(again);
    buffer_commit(buffer, length);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    BUFFER_FORMAT_ARGUMENTS(buffer, format);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->length -= size;
        memmove(buffer->data, buffer->data + size, buffer->length + 1);
    }
}

void buffer_cut(struct buffer *buffer, size_t length)
{
    buffer->length = length;
    *buffer_reserve(buffer, 0) = '\0';
}

char *buffer_finish(struct buffer *buffer)
{
    return buffer->data != NULL ? buffer->data : memory_copy_text("");
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data != NULL ? buffer->data : "";
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer_text(buffer), buffer->length};
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        memory_exhausted();
    }
    return text;
}

void strings_take(struct strings *strings, char *text)
{
    /* The capacity doubles whenever the count reaches a power of two. */
    if ((strings->count & (strings->count - 1)) == 0) {
        strings->items = memory_resize(strings->items, (2 * strings->count + 2) * sizeof(char *));
    }
    strings->items[strings->count++] = text;
    strings->items[strings->count] = NULL;
}

void strings_add(struct strings *strings, const char *text)
{
    strings_take(strings, memory_copy_text(text));
}

void strings_add_all(struct strings *strings, const char *const *texts)
{
    for (; texts != NULL && *texts != NULL; texts++) {
        strings_add(strings, *texts);
    }
}

bool strings_contain(const struct strings *strings, const char *text)
{
    for (size_t index = 0; index < strings->count; index++) {
        if (strcmp(strings->items[index], text) == 0) {
            return true;
        }
    }
    return false;
}

void strings_extend(struct strings *strings, const struct strings *other)
{
    strings_add_all(strings, (const char *const *)other->items);
}

void strings_add_once(struct strings *strings, const char *text)
{
    if (text != NULL && !strings_contain(strings, text)) {
        strings_add(strings, text);
    }
}

size_t strings_size(const struct strings *strings)
{
    size_t size = 0;
    for (size_t index = 0; index < strings->count; index++) {
        size += strlen(strings->items[index]) + 1;
    }
    return size;
}

void strings_pack(const struct strings *strings, struct buffer *packed)
{
    for (size_t index = 0; index < strings->count; index++) {
        buffer_append(packed, strings->items[index], strlen(strings->items[index]) + 1);
    }
}

void strings_unpack(struct strings *strings, const struct buffer *packed, size_t start)
{
    for (size_t at = start; at < packed->length; at += strlen(packed->data + at) + 1) {
        strings_add(strings, packed->data + at);
    }
}

bool strings_equal(const struct strings *first, const struct strings *second)
{
    bool equal = first->count == second->count;
    for (size_t index = 0; equal && index < first->count; index++) {
        equal = strcmp(first->items[index], second->items[index]) == 0;
    }
    return equal;
}

static int compare_texts(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void strings_sort(struct strings *strings)
{
    if (strings->count > 0) {
        qsort(strings->items, strings->count, sizeof *strings->items, compare_texts);
    }
}

bool strings_sorted_contain(const struct strings *strings, const char *text)
{
    return strings->count > 0 && bsearch(&text, strings->items, strings->count,
                                         sizeof *strings->items, compare_texts) != NULL;
}

void strings_free(struct strings *strings)
{
    for (size_t index = 0; index < strings->count; index++) {
        free(strings->items[index]);
    }
    free(strings->items);
    *strings = (struct strings){0};
}
