/* What is at one path at one moment. Paths in this folder are relative to the project's root, which
 * is itself the empty path. */
#ifndef HELPERS_HISTORY_STATE_H
#define HELPERS_HISTORY_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HASH_BYTES = 32 };

struct hash {
    uint8_t bytes[HASH_BYTES];
};

/* Why a content was not kept. The store holds these numbers, so they never change. */
enum omission {
    OMISSION_NONE = 0,
    OMISSION_TOO_LARGE = 1,
    OMISSION_NO_ROOM = 2,
    OMISSION_UNREADABLE = 3,
    OMISSION_SPECIAL = 4, /* A socket or a device. */
    /* The rest are left out by a rule, and undo never touches them. */
    OMISSION_REBUILDABLE = 5,
    OMISSION_EXCLUDED = 6,
    OMISSION_HIDDEN = 7,
    OMISSION_COUNT,
};

/* All of it is zero if nothing is at the path. */
struct state {
    uint32_t mode; /* As st_mode. */
    enum omission omission;
    uint64_t size;
    /* The SHA-256 of a file's bytes or a link's target. If those were not read, it is that of the
     * inode number, size and modification time. It is zero for a folder. */
    struct hash hash;
};

struct change {
    const char *path;
    struct state before;
    struct state after;
};

static inline bool hash_equal(const struct hash *first, const struct hash *second)
{
    return memcmp(first->bytes, second->bytes, HASH_BYTES) == 0;
}

static inline bool state_equal(const struct state *first, const struct state *second)
{
    return first->mode == second->mode && hash_equal(&first->hash, &second->hash);
}

static inline bool state_is_left_out(const struct state *state)
{
    return state->omission >= OMISSION_REBUILDABLE;
}

static inline bool change_is_left_out(const struct change *change)
{
    return state_is_left_out(&change->before) || state_is_left_out(&change->after);
}

#endif
