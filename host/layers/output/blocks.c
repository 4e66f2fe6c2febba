#include "host/layers/output/blocks.h"

#include "host/base/config/folders.h"
#include "host/layers/output/block_writer.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

/* Waking a thread for each block would cost as much as writing it, so full blocks wait for others.
 */
enum { GATHERED_BLOCKS = 4, SPARES_MAX = 32 };

static struct {
    int file;
    struct block_queue gathered;
    size_t gathered_count;
    size_t backlog;
    bool has_warned;
    void (*on_written)(void);
    uint64_t file_size;
    struct buffer free_positions; /* A stack of uint64_t. */
    /* Fresh memory costs a page fault for each 4 KiB, so it is reused while output flows. */
    char *spares[SPARES_MAX];
    size_t spare_count;
    size_t filling_count;
} store = {.file = -1, .gathered = STAILQ_HEAD_INITIALIZER(store.gathered)};

struct block *block_create(void)
{
    struct block *const block = memory_zeroed(sizeof *block);
    block->data =
        store.spare_count > 0 ? store.spares[--store.spare_count] : memory_allocate(BLOCK_BYTES);
    store.filling_count++;
    return block;
}

static uint64_t take_position(void)
{
    struct buffer *const stack = &store.free_positions;
    uint64_t position = store.file_size;
    if (stack->length == 0) {
        store.file_size += BLOCK_BYTES;
    } else {
        memcpy(&position, stack->data + stack->length - sizeof position, sizeof position);
        buffer_cut(stack, stack->length - sizeof position);
    }
    return position;
}

static void return_position(const struct block *block)
{
    buffer_append(&store.free_positions, &block->position, sizeof block->position);
}

/* Frees whatever of a block nobody needs any more. */
static void shed(struct block *block)
{
    if (block->readers > 0 || block->state == BLOCK_FILLING || block->state == BLOCK_QUEUED) {
        return;
    }
    if (block->data != NULL && store.spare_count < SPARES_MAX) {
        store.spares[store.spare_count++] = block->data;
    } else {
        free(block->data);
    }
    block->data = NULL;
    while (store.filling_count == 0 && store.backlog == 0 && store.spare_count > 0) {
        free(store.spares[--store.spare_count]);
    }
    if (block->is_discarded) {
        if (block->state == BLOCK_STORED) {
            return_position(block);
        }
        free(block);
    }
}

static void collect(void)
{
    struct block_queue done = STAILQ_HEAD_INITIALIZER(done);
    store.file = block_writer_collect(&done);
    for (struct block *block = NULL; (block = STAILQ_FIRST(&done)) != NULL;) {
        STAILQ_REMOVE_HEAD(&done, queue);
        store.backlog--;
        block->state = block->error == 0 ? BLOCK_STORED : BLOCK_LOST;
        if (block->state == BLOCK_LOST) {
            return_position(block);
        }
        if (block->error != 0 && !store.has_warned) {
            store.has_warned = true;
            log_warning("%s: cannot keep commands' output there: %s; read_output will have gaps "
                        "until you make room or correct the permissions",
                        folders()->state, strerror(block->error));
        }
        shed(block);
    }
}

static void on_written(void)
{
    collect();
    store.on_written();
}

void block_store(struct block *block)
{
    block->state = BLOCK_QUEUED;
    block->position = take_position();
    store.filling_count--;
    store.backlog++;
    STAILQ_INSERT_TAIL(&store.gathered, block, queue);
    if (++store.gathered_count >= GATHERED_BLOCKS || block->length < BLOCK_BYTES) {
        store.gathered_count = 0;
        block_writer_give(&store.gathered);
        collect();
    }
}

struct block_contents block_contents(const struct block *block)
{
    return block->state == BLOCK_STORED || block->state == BLOCK_LOST ? block->contents
                                                                      : block_writer_survey(block);
}

void block_discard(struct block *block)
{
    block->is_discarded = true;
    if (block->state == BLOCK_FILLING) {
        block->state = BLOCK_LOST;
        store.filling_count--;
    }
    shed(block);
}

void block_begin_reading(struct block *block)
{
    block->readers++;
}

void block_end_reading(struct block *block)
{
    block->readers--;
    shed(block);
}

int blocks_file(void)
{
    return store.file;
}

size_t blocks_backlog(void)
{
    return store.backlog;
}

void blocks_open(void (*on_shrunk)(void))
{
    store.on_written = on_shrunk;
    block_writer_open(on_written);
}
