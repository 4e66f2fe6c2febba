#include "host/layers/output/block_writer.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { BATCH_BLOCKS = 4 };

static struct {
    uv_async_t written;
    void (*on_written)(void);
    bool has_thread;
    uv_mutex_t mutex; /* For the members after it. */
    uv_cond_t has_work;
    struct block_queue waiting;
    struct block_queue done;
    int file;
} writer = {.waiting = STAILQ_HEAD_INITIALIZER(writer.waiting),
            .done = STAILQ_HEAD_INITIALIZER(writer.done),
            .file = -1};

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

/* The inner loops have fixed lengths and narrow sums, which compilers turn into vector code. */
static uint32_t count_newlines(struct bytes text)
{
    enum { LANES = 16, ROWS = 128 };
    uint32_t count = 0;
    size_t index = 0;
    for (; index + (size_t)LANES * ROWS <= text.length; index += (size_t)LANES * ROWS) {
        uint8_t found[LANES] = {0};
        for (size_t row = 0; row < ROWS; row += 4) {
            const char *const part = text.data + index + row * LANES;
            for (size_t lane = 0; lane < LANES; lane++) {
                found[lane] =
                    (uint8_t)(found[lane] + (part[lane] == '\n') + (part[lane + LANES] == '\n') +
                              (part[lane + 2 * LANES] == '\n') + (part[lane + 3 * LANES] == '\n'));
            }
        }
        for (size_t lane = 0; lane < LANES; lane++) {
            count += found[lane];
        }
    }
    for (; index < text.length; index++) {
        count += text.data[index] == '\n';
    }
    return count;
}

struct block_contents block_writer_survey(const struct block *block)
{
    return (struct block_contents){count_newlines((struct bytes){block->data, block->length}),
                                   memchr(block->data, '\x1b', block->length) != NULL};
}

static void write_block(int *file, struct block *block)
{
    *file = *file >= 0 ? *file : open_file();
    const ssize_t count =
        *file >= 0 ? pwrite(*file, block->data, block->length, (off_t)block->position) : -1;
    block->error = count == (ssize_t)block->length ? 0 : count < 0 ? errno : ENOSPC;
    block->contents = block_writer_survey(block);
}

static void write_blocks(void *unused)
{
    (void)unused;
    int file = -1;
    while (true) {
        struct block_queue batch = STAILQ_HEAD_INITIALIZER(batch);
        struct block *block = NULL;
        uv_mutex_lock(&writer.mutex);
        while (STAILQ_EMPTY(&writer.waiting)) {
            uv_cond_wait(&writer.has_work, &writer.mutex);
        }
        for (size_t count = 0;
             count < BATCH_BLOCKS && (block = STAILQ_FIRST(&writer.waiting)) != NULL; count++) {
            STAILQ_REMOVE_HEAD(&writer.waiting, queue);
            STAILQ_INSERT_TAIL(&batch, block, queue);
        }
        uv_mutex_unlock(&writer.mutex);
        STAILQ_FOREACH (block, &batch, queue) {
            write_block(&file, block);
        }
        uv_mutex_lock(&writer.mutex);
        STAILQ_CONCAT(&writer.done, &batch);
        writer.file = file;
        uv_mutex_unlock(&writer.mutex);
        uv_async_send(&writer.written);
    }
}

static void on_async(uv_async_t *written)
{
    (void)written;
    writer.on_written();
}

void block_writer_open(void (*on_written)(void))
{
    writer.on_written = on_written;
    if (uv_mutex_init(&writer.mutex) != 0 || uv_cond_init(&writer.has_work) != 0 ||
        uv_async_init(uv_default_loop(), &writer.written, on_async) != 0) {
        memory_exhausted();
    }
    uv_unref((uv_handle_t *)&writer.written);
}

/* If the thread cannot start, the blocks wait for the next try, as for a slow disk. */
void block_writer_give(struct block_queue *blocks)
{
    uv_thread_t thread;
    writer.has_thread = writer.has_thread || uv_thread_create(&thread, write_blocks, NULL) == 0;
    uv_mutex_lock(&writer.mutex);
    STAILQ_CONCAT(&writer.waiting, blocks);
    uv_mutex_unlock(&writer.mutex);
    uv_cond_signal(&writer.has_work);
}

int block_writer_collect(struct block_queue *blocks)
{
    uv_mutex_lock(&writer.mutex);
    STAILQ_CONCAT(blocks, &writer.done);
    const int file = writer.file;
    uv_mutex_unlock(&writer.mutex);
    return file;
}
