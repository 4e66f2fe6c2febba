#include "host/layers/output/blocks.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Waking a thread for each block would cost as much as writing it, so full blocks wait for others.
 */
enum { BATCH_BLOCKS_MIN = 8, BATCH_BLOCKS = 32, SPARES_MAX = 128 };

/* One batch is written at a time, so a disk that hangs holds one worker thread. */
struct batch {
    struct offload offload;
    int file;
    int error;
    size_t count;
    struct block *blocks[BATCH_BLOCKS];
    bool was_written[BATCH_BLOCKS];
};

static struct {
    int file;
    STAILQ_HEAD(, block) queue;
    size_t backlog;
    bool is_writing;
    bool is_due; /* The end of a stream is in the queue. */
    bool has_warned;
    void (*on_written)(void);
    uint64_t file_size;
    struct buffer free_positions; /* A stack of uint64_t. */
    /* Fresh memory costs a page fault for each 4 KiB, so it is reused while output flows. */
    char *spares[SPARES_MAX];
    size_t spare_count;
    size_t filling_count;
} store = {.file = -1, .queue = STAILQ_HEAD_INITIALIZER(store.queue)};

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

/* The file has a name only for a moment, while it is empty. */
static int open_file(void)
{
    char *const path = text_format("%s/output-XXXXXX", folders()->state);
    int file = io_make_folders(folders()->state, 0700) ? mkostemp(path, O_CLOEXEC) : -1;
    if (file >= 0 && unlink(path) != 0) {
        io_close(&file);
    }
    free(path);
    return file;
}

static void write_batch(struct offload *offload)
{
    struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    if (batch->file < 0 && (batch->file = open_file()) < 0) {
        batch->error = errno;
    }
    for (size_t index = 0; batch->file >= 0 && index < batch->count; index++) {
        const struct block *const block = batch->blocks[index];
        const ssize_t count =
            pwrite(batch->file, block->data, block->length, (off_t)block->position);
        batch->was_written[index] = count == (ssize_t)block->length;
        batch->error = batch->was_written[index] ? batch->error : count < 0 ? errno : ENOSPC;
    }
}

static void write_next(void);

static void on_batch_done(struct offload *offload, bool timed_out)
{
    const struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    (void)timed_out;
    store.file = batch->file;
    store.backlog -= batch->count;
    /* The last place to be returned is the first to be used again, and on a full disk the earliest
     * is the likeliest to have room. */
    for (size_t index = batch->count; index-- > 0;) {
        struct block *const block = batch->blocks[index];
        block->state = batch->was_written[index] ? BLOCK_STORED : BLOCK_LOST;
        if (block->state == BLOCK_LOST) {
            return_position(block);
        }
        shed(block);
    }
    if (batch->error != 0 && !store.has_warned) {
        store.has_warned = true;
        log_warning("%s: cannot keep commands' output there: %s; read_output will have gaps until "
                    "you make room or correct the permissions",
                    folders()->state, strerror(batch->error));
    }
    store.is_writing = false;
    write_next();
    store.on_written();
}

static void release_batch(struct offload *offload)
{
    free(CONTAINER_OF(offload, struct batch, offload));
}

static void write_next(void)
{
    store.is_due = store.is_due && !STAILQ_EMPTY(&store.queue);
    if (store.is_writing || (!store.is_due && store.backlog < BATCH_BLOCKS_MIN)) {
        return;
    }
    struct batch *const batch = memory_zeroed(sizeof *batch);
    batch->offload =
        (struct offload){.run = write_batch, .done = on_batch_done, .release = release_batch};
    batch->file = store.file;
    for (struct block *block = STAILQ_FIRST(&store.queue);
         block != NULL && batch->count < BATCH_BLOCKS; block = STAILQ_NEXT(block, queue)) {
        batch->blocks[batch->count++] = block;
    }
    /* Nothing waits for a batch, so it has no time limit. One that cannot start stays queued. */
    store.is_writing = offload_start(&batch->offload, INT64_MAX);
    for (size_t index = 0; store.is_writing && index < batch->count; index++) {
        STAILQ_REMOVE_HEAD(&store.queue, queue);
    }
    if (!store.is_writing) {
        free(batch);
    }
}

void block_store(struct block *block)
{
    block->state = BLOCK_QUEUED;
    block->position = take_position();
    store.filling_count--;
    store.backlog++;
    STAILQ_INSERT_TAIL(&store.queue, block, queue);
    store.is_due = store.is_due || block->length < BLOCK_BYTES;
    write_next();
}

void block_discard(struct block *block)
{
    block->is_discarded = true;
    if (block->state == BLOCK_FILLING) {
        block->state = BLOCK_LOST;
        store.filling_count--;
    }
    shed(block);
    write_next();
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

void blocks_watch(void (*on_written)(void))
{
    store.on_written = on_written;
}
