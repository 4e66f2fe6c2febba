#include "host/layers/output/kept_output.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    MIB_BLOCKS = 1024 * 1024 / BLOCK_BYTES,
    STREAM_BLOCKS_MAX = 256 * MIB_BLOCKS,
    /* A stream over its limit keeps its start, where a command says what it is doing. */
    HEAD_BLOCKS = MIB_BLOCKS,
    BLOCKS_MAX = 1024 * MIB_BLOCKS,
    OUTPUTS_MAX = 4096,
    /* A command that outruns the disk is paused between these two backlogs, which are small enough
     * to stay in a processor's cache. */
    PAUSE_BACKLOG = 12,
    RESUME_BACKLOG = 8,
    /* After so long a pause it goes on, and what would take the backlog past its limit is lost. */
    BACKLOG_MAX = 4 * MIB_BLOCKS,
    PAUSE_MS = 2000,
};

struct kept_output {
    struct secret id;
    struct kept_stream streams[STREAM_COUNT];
    struct work *work; /* NULL once the command is gone. */
    bool is_paused;
    bool is_attached; /* Its work's attachment points to it. */
    TAILQ_ENTRY(kept_output) link;
};

struct keeping {
    struct attachment attachment;
    struct kept_output *output;
    struct work *work;
};

static struct {
    TAILQ_HEAD(, kept_output) outputs; /* Oldest first, as are the blocks. */
    size_t output_count;
    struct block_list blocks;
    size_t block_count;
    uv_timer_t pause_timer;
    bool is_open;
    bool disk_is_slow;
} kept = {.outputs = TAILQ_HEAD_INITIALIZER(kept.outputs),
          .blocks = TAILQ_HEAD_INITIALIZER(kept.blocks)};

static void drop_block(struct block *block)
{
    struct block *const next = TAILQ_NEXT(block, in_stream);
    *(next != NULL ? &next->dropped_lines : &block->stream->dropped_lines) +=
        block->dropped_lines + block_contents(block).newlines;
    TAILQ_REMOVE(&block->stream->blocks, block, in_stream);
    block->stream->block_count--;
    if (block->state != BLOCK_FILLING) {
        TAILQ_REMOVE(&kept.blocks, block, by_age);
        kept.block_count--;
    }
    block_discard(block);
}

/* Forgets an output whose command is gone. An empty id marks one that only its work still holds. */
static void expire(struct kept_output *output)
{
    for (struct kept_stream *stream = output->streams; stream < output->streams + STREAM_COUNT;
         stream++) {
        while (!TAILQ_EMPTY(&stream->blocks)) {
            drop_block(TAILQ_LAST(&stream->blocks, block_list));
        }
    }
    TAILQ_REMOVE(&kept.outputs, output, link);
    kept.output_count--;
    output->id.text[0] = '\0';
    if (!output->is_attached) {
        free(output);
    }
}

static void make_room(struct kept_stream *stream)
{
    if (stream->block_count > STREAM_BLOCKS_MAX) {
        struct block *block = TAILQ_FIRST(&stream->blocks);
        while (block->offset < (uint64_t)HEAD_BLOCKS * BLOCK_BYTES) {
            block = TAILQ_NEXT(block, in_stream);
        }
        drop_block(block);
    }
    while (kept.block_count >= BLOCKS_MAX) {
        struct block *const oldest = TAILQ_FIRST(&kept.blocks);
        if (oldest->stream->output->work == NULL) {
            expire(oldest->stream->output);
        } else {
            drop_block(oldest);
        }
    }
}

static void seal(struct block *block)
{
    make_room(block->stream);
    if (kept.disk_is_slow && blocks_backlog() >= BACKLOG_MAX) {
        drop_block(block);
        return;
    }
    TAILQ_INSERT_TAIL(&kept.blocks, block, by_age);
    kept.block_count++;
    block_store(block);
}

static struct block *filling_block(const struct kept_stream *stream)
{
    struct block *const last = TAILQ_LAST(&stream->blocks, block_list);
    return last != NULL && last->state == BLOCK_FILLING ? last : NULL;
}

static void append(struct kept_stream *stream, struct bytes data)
{
    while (data.length > 0) {
        struct block *block = filling_block(stream);
        if (block == NULL) {
            block = block_create();
            block->stream = stream;
            block->offset = stream->total_bytes;
            block->dropped_lines = stream->dropped_lines;
            stream->dropped_lines = 0;
            TAILQ_INSERT_TAIL(&stream->blocks, block, in_stream);
            stream->block_count++;
        }
        const struct bytes part = {data.data, size_min(data.length, BLOCK_BYTES - block->length)};
        memcpy(block->data + block->length, part.data, part.length);
        block->length += (uint32_t)part.length;
        stream->ends_line = block->ends_line = part.data[part.length - 1] == '\n';
        stream->total_bytes += part.length;
        if (block->length == BLOCK_BYTES) {
            seal(block);
        }
        data = (struct bytes){data.data + part.length, data.length - part.length};
    }
}

static void resume_all(void)
{
    uv_timer_stop(&kept.pause_timer);
    struct kept_output *output = NULL;
    TAILQ_FOREACH (output, &kept.outputs, link) {
        if (output->is_paused && output->work != NULL) {
            work_pause_output(output->work, false);
        }
        output->is_paused = false;
    }
}

static bool any_is_paused(void)
{
    return uv_is_active((uv_handle_t *)&kept.pause_timer);
}

static void on_written(void)
{
    kept.disk_is_slow = kept.disk_is_slow && blocks_backlog() > RESUME_BACKLOG;
    if (any_is_paused() && blocks_backlog() <= RESUME_BACKLOG) {
        resume_all();
    }
}

static void on_pause_over(uv_timer_t *timer)
{
    (void)timer;
    kept.disk_is_slow = true;
    resume_all();
}

static void on_output(struct attachment *attachment, enum stream stream, struct bytes data)
{
    struct kept_output *const output = CONTAINER_OF(attachment, struct keeping, attachment)->output;
    append(&output->streams[stream], data);
    if (!kept.disk_is_slow && blocks_backlog() >= PAUSE_BACKLOG) {
        output->is_paused = true;
        work_pause_output(output->work, true);
        if (!any_is_paused()) {
            uv_timer_start(&kept.pause_timer, on_pause_over, PAUSE_MS, 0);
        }
    }
}

static void seal_rest(struct kept_output *output)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        struct block *const block = filling_block(&output->streams[stream]);
        if (block != NULL) {
            seal(block);
        }
    }
}

/* A run is answered after this, and until then nobody knows whether its output is wanted. */
static void on_gone(struct attachment *attachment)
{
    const struct keeping *const keeping = CONTAINER_OF(attachment, struct keeping, attachment);
    if (keeping->work->is_job) {
        seal_rest(keeping->output);
        keeping->output->work = NULL;
    }
}

static void release(struct attachment *attachment)
{
    struct keeping *const keeping = CONTAINER_OF(attachment, struct keeping, attachment);
    struct kept_output *const output = keeping->output;
    const struct work *const work = keeping->work;
    output->is_attached = false;
    if (output->id.text[0] == '\0') {
        free(output);
    } else if (work->is_job ? work_was_refused(work) : !work->output_id_was_shown) {
        expire(output);
    } else {
        seal_rest(output);
        output->work = NULL;
    }
    free(keeping);
}

static void make_room_for_output(void)
{
    struct kept_output *oldest = TAILQ_FIRST(&kept.outputs);
    while (oldest != NULL && oldest->work != NULL) {
        oldest = TAILQ_NEXT(oldest, link);
    }
    if (kept.output_count >= OUTPUTS_MAX && oldest != NULL) {
        expire(oldest);
    }
}

void kept_output_attach(struct work *work)
{
    if (!kept.is_open) {
        kept.is_open = true;
        uv_timer_init(uv_default_loop(), &kept.pause_timer);
        uv_unref((uv_handle_t *)&kept.pause_timer);
        blocks_open(on_written);
    }
    make_room_for_output();
    struct kept_output *const output = memory_zeroed(sizeof *output);
    output->id = work->is_job ? work->job_id : secret_make(KEPT_OUTPUT_ID_PREFIX);
    output->work = work;
    output->is_attached = true;
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        output->streams[stream].output = output;
        output->streams[stream].ends_line = true;
        TAILQ_INIT(&output->streams[stream].blocks);
    }
    TAILQ_INSERT_TAIL(&kept.outputs, output, link);
    kept.output_count++;

    struct keeping *const keeping = memory_allocate(sizeof *keeping);
    *keeping = (struct keeping){
        {.on_output = on_output, .on_gone = on_gone, .release = release}, output, work};
    work->output_id = output->id.text;
    work_attach(work, &keeping->attachment);
}

const struct kept_stream *kept_output_find(const char *id, enum stream stream)
{
    const struct kept_output *output = NULL;
    TAILQ_FOREACH (output, &kept.outputs, link) {
        if (secret_matches(&output->id, id)) {
            return &output->streams[stream];
        }
    }
    return NULL;
}
