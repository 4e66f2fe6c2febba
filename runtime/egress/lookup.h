/* Name lookups, on libuv's threads. */
#ifndef RUNTIME_EGRESS_LOOKUP_H
#define RUNTIME_EGRESS_LOOKUP_H

#include "runtime/egress/address.h"

#include <stddef.h>

enum { LOOKUP_ADDRESSES_MAX = 16 };

struct address_list {
    struct address items[LOOKUP_ADDRESSES_MAX];
    size_t count;
    bool is_own[LOOKUP_ADDRESSES_MAX]; /* A lookup found it on an interface of this machine. */
};

struct lookup;

/* Embedded in the lookup's owner. */
struct lookup_observer {
    /* Once, after which the lookup is no longer valid. The list is empty after a libuv `error`. */
    void (*on_found)(struct lookup_observer *observer, const struct address_list *found, int error);
};

/* Returns NULL if too many are under way. */
struct lookup *lookup_start(const char *name, struct lookup_observer *observer);

/* Nothing is called back, though a thread that has begun goes on. */
void lookup_cancel(struct lookup *lookup);

/* Whether any is still on its thread, for which exit() would wait. */
bool lookup_pending(void);

#endif
