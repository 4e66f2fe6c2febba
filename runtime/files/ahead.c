#include "runtime/files/ahead.h"

#include <stdlib.h>
#include <string.h>

enum { LISTINGS_MAX = 4 };

static struct listing {
    char *key; /* NULL in a free entry. */
    uint64_t revision;
    bool names_are_all;
    struct buffer names;
    size_t position; /* Where the last page that was offered began. */
} listings[LISTINGS_MAX];

static size_t oldest;

static struct listing *find(const char *key)
{
    for (size_t index = 0; index < LISTINGS_MAX; index++) {
        if (listings[index].key != NULL && strcmp(listings[index].key, key) == 0) {
            return &listings[index];
        }
    }
    return NULL;
}

static void clear(struct listing *listing)
{
    free(listing->key);
    buffer_free(&listing->names);
    *listing = (struct listing){0};
}

void ahead_keep(const char *key, const struct file_answer *answer, struct bytes names)
{
    struct listing *listing = find(key);
    listing = listing != NULL ? listing : &listings[oldest++ % LISTINGS_MAX];
    clear(listing);
    listing->key = memory_copy_text(key);
    listing->revision = answer->revision;
    listing->names_are_all = answer->names_are_all;
    buffer_append(&listing->names, names.data, names.length);
}

void ahead_offer(const char *key, struct file_request *request, struct buffer *input)
{
    struct listing *const listing = find(key);
    if (listing == NULL) {
        return;
    }
    const struct bytes names = buffer_bytes(&listing->names);
    const char *const after = buffer_text(input);
    size_t start = strcmp(names.data + listing->position, after) <= 0 ? listing->position : 0;
    /* Nothing is known of what comes before the first name. */
    if (strcmp(names.data + start, after) > 0) {
        return;
    }
    while (start < names.length && strcmp(names.data + start, after) <= 0) {
        listing->position = start;
        start += strlen(names.data + start) + 1;
    }
    size_t end = start;
    for (size_t count = 0; end < names.length && count < LIST_ENTRIES_MAX; count++) {
        end += strlen(names.data + end) + 1;
    }
    if (start < names.length) {
        request->check_revision = true;
        request->expected_revision = listing->revision;
        request->names_are_all = listing->names_are_all && end >= names.length;
        buffer_append(input, "", 1);
        buffer_append(input, names.data + start, size_min(end, names.length) - start);
    }
}

void ahead_forget(const char *key)
{
    struct listing *const listing = find(key);
    if (listing != NULL) {
        clear(listing);
    }
}
