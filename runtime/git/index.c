#include "runtime/git/index.h"

#include "runtime/base/text.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    HEADER_BYTES = 12,
    FLAGS_BYTES = 2,
    ALIGNMENT = 8,
    /* These are bits of the flags' first byte. */
    ASSUME_VALID = 0x80,
    EXTENDED = 0x40,
    /* In version 4, a number goes on while this bit is set. */
    MORE = 0x80,
};

uint32_t git_index_number(const char *data)
{
    uint32_t number = 0;
    memcpy(&number, data, sizeof number);
    return ntohl(number);
}

struct git_index_walk git_index_begin(struct bytes index, size_t id_bytes)
{
    struct git_index_walk walk = {.next = HEADER_BYTES, .index = index, .id_bytes = id_bytes};
    if (index.length >= HEADER_BYTES && memcmp(index.data, "DIRC", 4) == 0) {
        walk.version = git_index_number(index.data + 4);
        walk.left = git_index_number(index.data + 8);
    }
    walk.is_valid = walk.version >= 2 && walk.version <= 4;
    return walk;
}

/* Version 4 says how many bytes to take off the previous path, and then gives the rest. */
static size_t read_removed(const struct git_index_walk *walk, size_t *at)
{
    size_t removed = 0;
    while (*at < walk->index.length && removed <= walk->path.length) {
        const unsigned byte = (unsigned char)walk->index.data[(*at)++];
        removed += byte & ~(unsigned)MORE;
        if ((byte & MORE) == 0) {
            break;
        }
        removed = (removed + 1) * MORE;
    }
    return removed;
}

bool git_index_next(struct git_index_walk *walk)
{
    if (!walk->is_valid || walk->left == 0) {
        return false;
    }
    const struct bytes index = walk->index;
    const size_t flags = walk->next + GIT_INDEX_ID + walk->id_bytes;
    const bool is_extended = flags < index.length && (index.data[flags] & EXTENDED) != 0;
    size_t at = flags + FLAGS_BYTES + (is_extended ? FLAGS_BYTES : 0);
    const size_t removed = walk->version == 4 ? read_removed(walk, &at) : walk->path.length;
    const char *const nul =
        at < index.length ? memchr(index.data + at, '\0', index.length - at) : NULL;
    walk->is_valid = nul != NULL && removed <= walk->path.length;
    if (walk->is_valid) {
        buffer_cut(&walk->path, walk->path.length - removed);
        buffer_append_text(&walk->path, index.data + at);
        walk->start = walk->next;
        walk->end = (size_t)(nul - index.data) + 1;
        const size_t length = walk->end - walk->start;
        walk->next +=
            walk->version == 4 ? length : (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        walk->left--;
    }
    return walk->is_valid;
}

bool git_index_assume_unchanged(struct buffer *index, const char *prefix, size_t id_bytes)
{
    struct git_index_walk walk = git_index_begin(buffer_bytes(index), id_bytes);
    while (git_index_next(&walk)) {
        char *const flags = index->data + walk.start + GIT_INDEX_ID + id_bytes;
        if (!text_starts_with(buffer_text(&walk.path), prefix)) {
            *flags = (char)(*flags | ASSUME_VALID);
        }
    }
    buffer_free(&walk.path);
    return walk.is_valid;
}
