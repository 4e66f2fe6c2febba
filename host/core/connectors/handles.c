#include "host/core/connectors/handles.h"

#include <pthread.h>

/* A number is a slot's index in its low bits, and how often that slot was used in the rest. */
enum { INDEX_BITS = 24, FIRST_CAPACITY = 64 };

struct slot {
    struct handle *handle;
    uint64_t uses;
    size_t next_free; /* An index plus one, or 0. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct slot *slots;
    size_t count;
    size_t capacity;
    size_t first_free;
} table;

void handles_lock(void)
{
    pthread_mutex_lock(&lock);
}

void handles_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static size_t index_of(uint64_t number)
{
    return (size_t)(number & ((UINT64_C(1) << INDEX_BITS) - 1));
}

static size_t take_slot(void)
{
    if (table.first_free != 0) {
        const size_t index = table.first_free - 1;
        table.first_free = table.slots[index].next_free;
        return index;
    }
    if (index_of(table.count) != table.count) {
        memory_exhausted();
    }
    if (table.count == table.capacity) {
        table.capacity = table.capacity > 0 ? 2 * table.capacity : FIRST_CAPACITY;
        table.slots = memory_resize(table.slots, table.capacity * sizeof(struct slot));
    }
    table.slots[table.count] = (struct slot){0};
    return table.count++;
}

void handle_add(struct handle *handle, enum handle_kind kind, struct connector *owner)
{
    const size_t index = take_slot();
    struct slot *const slot = &table.slots[index];
    slot->handle = handle;
    *handle = (struct handle){++slot->uses << INDEX_BITS | index, kind, owner};
}

void handle_remove(struct handle *handle)
{
    if (handle->number != 0) {
        const size_t index = index_of(handle->number);
        table.slots[index].handle = NULL;
        table.slots[index].next_free = table.first_free;
        table.first_free = index + 1;
        handle->number = 0;
    }
}

static bool is_match(const struct handle *handle, enum handle_kind kind,
                     const struct connector *owner)
{
    return handle != NULL && handle->kind == kind && handle->owner == owner;
}

struct handle *handle_find(uint64_t number, enum handle_kind kind, const struct connector *owner)
{
    const size_t index = index_of(number);
    struct handle *const handle = index < table.count ? table.slots[index].handle : NULL;
    return is_match(handle, kind, owner) && handle->number == number ? handle : NULL;
}

struct handle *handle_next(enum handle_kind kind, const struct connector *owner, size_t *position)
{
    while (*position < table.count) {
        struct handle *const handle = table.slots[(*position)++].handle;
        if (is_match(handle, kind, owner)) {
            return handle;
        }
    }
    return NULL;
}
