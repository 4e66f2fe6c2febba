/* A JSON file that a person wrote, and faults in it, worded "FILE:LINE: what is wrong; what to do".
 * Nothing here logs or touches shared state, so a worker thread may use it. */
#ifndef HOST_BASE_CONFIG_DOCUMENT_H
#define HOST_BASE_CONFIG_DOCUMENT_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

enum { DOCUMENT_BYTES_MAX = 1024 * 1024 };

struct document {
    char *path;
    struct buffer text;
    bool found;
    bool has_mark; /* A byte order mark came before `text`. */
    json_t *root;  /* Always an object; empty if the file is missing or bad. */
    json_t *lines; /* The line of each place, from the first time that one is located. */
    char *problem; /* The first fault, or NULL. */
};

/* A member of an object, or (with no key) an item of an array. A zeroed one is the whole file. */
struct place {
    const json_t *container;
    const char *key;
    size_t index;
};

/* Reads the file, which may be missing but must otherwise be a regular file that holds one object.
 * Returns false after a fault. Call document_free in either case. Blocks. */
bool document_load(struct document *document, const char *path);

/* The same, for contents that the caller has read. */
bool document_parse(struct document *document, const char *path, struct bytes contents);

void document_free(struct document *document);

/* Returns "FILE:LINE", which the caller frees. */
char *document_locate(const struct document *document, struct place place);

/* Records a fault, unless one came before. Returns false. */
bool document_reject(struct document *document, struct place place, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Refuses any member of `object` that the NULL-terminated `keys` does not name. */
bool document_check_keys(struct document *document, json_t *object, const char *const *keys);

/* Returns the one of the NULL-terminated `keys` that `key` is, or seems to be a misspelling or a
 * shortening of; or NULL. Letter case and punctuation are ignored. */
const char *document_similar_key(const char *key, const char *const *keys);

/* Each reads the member `key` of `object`, and leaves the last argument alone if it is absent. A
 * wrong value is a fault, and gives false. Text and containers stay the document's. */
bool document_boolean(struct document *document, const json_t *object, const char *key,
                      bool *value);
bool document_integer(struct document *document, const json_t *object, const char *key,
                      int64_t minimum, int64_t maximum, int64_t *value);
bool document_text(struct document *document, const json_t *object, const char *key,
                   const char **value);
bool document_object(struct document *document, const json_t *object, const char *key,
                     json_t **value);
bool document_array(struct document *document, const json_t *object, const char *key,
                    json_t **value);
/* Adds each item of a list of strings. */
bool document_texts(struct document *document, const json_t *object, const char *key,
                    struct strings *values);

#endif
