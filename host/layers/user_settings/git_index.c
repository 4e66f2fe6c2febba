#include "host/layers/user_settings/git_index.h"

#include "runtime/base/text.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    HEADER_SIZE = 12,
    STAT_SIZE = 40,
    FLAGS_SIZE = 2,
    ALIGNMENT = 8,
    /* These are bits of the flags' first byte. */
    ASSUME_VALID = 0x80,
    EXTENDED = 0x40,
    /* In version 4, a number goes on while this bit is set. */
    MORE = 0x80,
};

static uint32_t read_word(const char *data)
{
    uint32_t word = 0;
    memcpy(&word, data, sizeof word);
    return ntohl(word);
}

/* Version 4 says how many bytes to take off the previous path, and then gives the rest. The buffer
 * ends with a NUL, which ends the number too. */
static bool shorten_path(const struct buffer *index, size_t *at, struct buffer *path)
{
    unsigned byte = (unsigned char)index->data[(*at)++];
    size_t removed = byte & ~(unsigned)MORE;
    while ((byte & MORE) != 0 && removed <= path->length) {
        byte = (unsigned char)index->data[(*at)++];
        removed = (removed + 1) * MORE + (byte & ~(unsigned)MORE);
    }
    const bool valid = removed <= path->length && *at < index->length;
    buffer_cut(path, valid ? path->length - removed : 0);
    return valid;
}

bool git_index_assume_unchanged(struct buffer *index, const char *prefix, size_t hash_size)
{
    if (index->length < HEADER_SIZE || !text_starts_with(index->data, "DIRC")) {
        return false;
    }
    const uint32_t version = read_word(index->data + 4);
    bool valid = version >= 2 && version <= 4;
    struct buffer path = {0};
    size_t start = HEADER_SIZE;
    for (uint32_t left = read_word(index->data + 8); valid && left > 0; left--) {
        const size_t flags = start + STAT_SIZE + hash_size;
        valid = flags + 2 * (size_t)FLAGS_SIZE <= index->length;
        size_t at =
            flags + (valid && (index->data[flags] & EXTENDED) ? 2U : 1U) * (size_t)FLAGS_SIZE;
        if (version < 4) {
            buffer_cut(&path, 0);
        }
        valid = valid && (version < 4 || shorten_path(index, &at, &path));
        if (valid) {
            buffer_append_text(&path, index->data + at);
            at += strlen(index->data + at) + 1;
            start +=
                version < 4 ? (at - start + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : at - start;
        }
        if (valid && !text_starts_with(buffer_text(&path), prefix)) {
            index->data[flags] = (char)(index->data[flags] | ASSUME_VALID);
        }
    }
    buffer_free(&path);
    return valid;
}
