/* Growing bytes, and growing lists of strings. A zeroed one is empty and ready for use. */
#ifndef RUNTIME_BASE_BUFFER_H
#define RUNTIME_BASE_BUFFER_H

#include "net/bytes.h"
#include "runtime/base/memory.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* Callers bound what they add. This is the last defence, and counts as running out of memory. */
#define BUFFER_MAX ((size_t)1024 * 1024 * 1024)

/* Once anything was added, `data` has a NUL after its `length` bytes. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

struct bytes bytes_of_text(const char *text);
bool bytes_equal(struct bytes first, struct bytes second);
bool bytes_contain(struct bytes text, struct bytes part);

/* Returns room for `size` bytes at the end; buffer_commit then counts those that were filled. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* In a function like printf, whose last named parameter is `format`: appends the formatted text. */
#define BUFFER_FORMAT_ARGUMENTS(buffer, format)                                                    \
    do {                                                                                           \
        va_list rest_;                                                                             \
        va_start(rest_, format);                                                                   \
        buffer_vprintf(buffer, format, rest_);                                                     \
        va_end(rest_);                                                                             \
    } while (0)

/* Removes `size` bytes from the front. */
void buffer_drop(struct buffer *buffer, size_t size);

/* Keeps only the first `length` bytes. */
void buffer_cut(struct buffer *buffer, size_t length);

/* Gives up the contents as text, never NULL, which the caller frees in place of the buffer. */
char *buffer_finish(struct buffer *buffer);

/* Views of the contents, never NULL, and valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);
struct bytes buffer_bytes(const struct buffer *buffer);

/* Leaves the buffer empty and ready for use. */
void buffer_free(struct buffer *buffer);

/* Returns formatted text, which the caller frees. */
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Owns its items. Once any was added, `items` ends with NULL, as argv does. */
struct strings {
    char **items;
    size_t count;
};

/* strings_add copies the text; strings_take keeps it, and frees it with the list. */
void strings_add(struct strings *strings, const char *text);
void strings_take(struct strings *strings, char *text);
/* Copies each text of a list that ends with NULL, or is NULL itself. */
void strings_add_all(struct strings *strings, const char *const *texts);
/* Copies each text of another list. */
void strings_extend(struct strings *strings, const struct strings *other);
/* Copies the text unless it is NULL, or is in the list already. */
void strings_add_once(struct strings *strings, const char *text);
bool strings_contain(const struct strings *strings, const char *text);
/* Whether both have the same texts in the same order. */
bool strings_equal(const struct strings *first, const struct strings *second);

/* A packed list is its texts, each with its NUL. These give its size, append it, and add the texts
 * of one that begins at the offset `start`. */
size_t strings_size(const struct strings *strings);
void strings_pack(const struct strings *strings, struct buffer *packed);
void strings_unpack(struct strings *strings, const struct buffer *packed, size_t start);
/* Sorts by strcmp, and finds a text in a list that is sorted so. */
void strings_sort(struct strings *strings);
bool strings_sorted_contain(const struct strings *strings, const char *text);

void strings_free(struct strings *strings);

#endif
