#include "net/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST = 512, KEPT_WHEN_EMPTY = 8 * 1024 };

void *net_allocate(size_t size)
{
    void *const memory = calloc(1, size);
    if (memory == NULL) {
        fputs("sonbal: out of memory; raise the memory limit\n", stderr);
        abort();
    }
    return memory;
}

char *net_copy(const char *bytes, size_t length)
{
    return memcpy(net_allocate(length + 1), bytes, length);
}

const char *net_buffer_bytes(const struct net_buffer *buffer)
{
    return buffer->memory != NULL ? buffer->memory + buffer->start : "";
}

/* Returns room for `size` bytes and a NUL, or NULL. All memory outside the bytes is zero. */
static char *extend(struct net_buffer *buffer, size_t size)
{
    const size_t length = buffer->length;
    if (size > buffer->limit - length) {
        return NULL;
    }
    if (buffer->capacity - buffer->start - length <= size) {
        /* Leaving as much free as is moved keeps the cost of moving linear. */
        const size_t capacity = 2 * length + size + SMALLEST;
        char *const memory = memcpy(net_allocate(capacity), net_buffer_bytes(buffer), length);
        net_buffer_free(buffer);
        buffer->memory = memory;
        buffer->capacity = capacity;
    }
    buffer->length = length + size;
    return buffer->memory + buffer->start + length;
}

bool net_buffer_add(struct net_buffer *buffer, const char *bytes, size_t length)
{
    if (length == 0) {
        return true;
    }
    char *const room = extend(buffer, length);
    if (room != NULL) {
        memcpy(room, bytes, length);
    }
    return room != NULL;
}

bool net_buffer_add_text(struct net_buffer *buffer, const char *text)
{
    return net_buffer_add(buffer, text, strlen(text));
}

bool net_buffer_format(struct net_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *const room = length >= 0 ? extend(buffer, (size_t)length) : NULL;
    if (room != NULL) {
        va_start(arguments, format);
        vsnprintf(room, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return room != NULL;
}

void net_buffer_cut(struct net_buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        explicit_bzero(buffer->memory + buffer->start + length, buffer->length - length);
        buffer->length = length;
    }
}

void net_buffer_drop(struct net_buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        explicit_bzero(buffer->memory + buffer->start, length);
        buffer->start += length;
        buffer->length -= length;
    } else if (buffer->capacity > KEPT_WHEN_EMPTY) {
        net_buffer_free(buffer);
    } else {
        net_buffer_cut(buffer, 0);
        buffer->start = 0;
    }
}

void net_buffer_free(struct net_buffer *buffer)
{
    net_buffer_cut(buffer, 0);
    free(buffer->memory);
    *buffer = (struct net_buffer){.limit = buffer->limit};
}
