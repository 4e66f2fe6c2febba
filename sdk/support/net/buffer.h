/* A queue of bytes with a hard maximum. Bytes are wiped as they leave, so it may hold a secret. */
#ifndef SONBAL_NET_BUFFER_H
#define SONBAL_NET_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* Start one as (struct net_buffer){.limit = N}. `length` may be read and `limit` raised. */
struct net_buffer {
    size_t limit;
    size_t length;
    size_t start;
    size_t capacity;
    char *memory;
};

/* Zeroed memory for free(). Running out aborts with a message. */
void *net_allocate(size_t size) __attribute__((malloc, returns_nonnull));

/* A NUL-terminated copy of `length` bytes, for free(). */
char *net_copy(const char *bytes, size_t length) __attribute__((malloc, returns_nonnull));

/* The bytes, with a NUL after them. Valid until the buffer next changes. */
const char *net_buffer_bytes(const struct net_buffer *buffer);

/* Each adds at the end, or returns false and adds nothing if that would pass the limit. */
bool net_buffer_add(struct net_buffer *buffer, const char *bytes, size_t length);
bool net_buffer_add_text(struct net_buffer *buffer, const char *text);
bool net_buffer_format(struct net_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Removes up to `length` bytes from the front. An emptied buffer keeps only a little memory. */
void net_buffer_drop(struct net_buffer *buffer, size_t length);

/* Removes the bytes after the first `length`. */
void net_buffer_cut(struct net_buffer *buffer, size_t length);

/* Empties it and frees its memory. It keeps its limit and can be used again. */
void net_buffer_free(struct net_buffer *buffer);

#endif
