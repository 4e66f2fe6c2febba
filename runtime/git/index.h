/* Reads the entries of git's index, in the format of gitformat-index(5). Every function is pure. */
#ifndef RUNTIME_GIT_INDEX_H
#define RUNTIME_GIT_INDEX_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* The two sizes of an object's id, and where an entry has its mode and its id. */
enum { GIT_SHA1_BYTES = 20, GIT_SHA256_BYTES = 32, GIT_INDEX_MODE = 24, GIT_INDEX_ID = 40 };

struct git_index_walk {
    bool is_valid; /* False once the index is found damaged, or not of version 2 to 4. */
    size_t start;  /* The offsets of the current entry, and of what follows its name. */
    size_t end;
    struct buffer path; /* The current entry's. The caller frees it. */
    size_t next;        /* After the last entry, the offset of the extensions. */

    struct bytes index;
    size_t id_bytes;
    uint32_t version;
    uint32_t left;
};

struct git_index_walk git_index_begin(struct bytes index, size_t id_bytes);

/* Moves to the next entry, or returns false. */
bool git_index_next(struct git_index_walk *walk);

/* The number in the four bytes at `data`. */
uint32_t git_index_number(const char *data);

/* Marks each entry whose path does not start with `prefix` as assumed unchanged, so that git does
 * not take those files for deleted. The checksum is left wrong, which only `git fsck` notices.
 * Returns whether the index is valid. */
bool git_index_assume_unchanged(struct buffer *index, const char *prefix, size_t id_bytes);

#endif
