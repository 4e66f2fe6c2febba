/* Stores blocks of output in one file that has no name, in the state folder. No command can open
 * that file, and the kernel frees it when the server ends, however that happens. The loop fills a
 * block in memory, and a thread then writes it. */
#ifndef HOST_LAYERS_OUTPUT_BLOCKS_H
#define HOST_LAYERS_OUTPUT_BLOCKS_H

#include "runtime/base/buffer.h"

#include <stdint.h>
#include <sys/queue.h>

enum { BLOCK_BYTES = 64 * 1024 };

enum block_state { BLOCK_FILLING, BLOCK_QUEUED, BLOCK_STORED, BLOCK_LOST };

struct kept_stream;

struct block_contents {
    uint32_t newlines;
    bool has_escape;
};

struct block {
    enum block_state state;
    char *data;        /* NULL once it is stored or lost, and has no readers. */
    uint64_t position; /* In the file, from BLOCK_QUEUED on. */
    uint32_t length;
    unsigned readers;
    bool is_discarded;
    /* The writing thread sets both. */
    int error;
    struct block_contents contents;
    STAILQ_ENTRY(block) queue;

    /* The rest is its owner's. */
    struct kept_stream *stream;
    uint64_t offset;        /* In the stream. */
    uint64_t dropped_lines; /* The newlines in the gap before it. */
    bool ends_line;
    TAILQ_ENTRY(block) in_stream;
    TAILQ_ENTRY(block) by_age;
};

/* Comes first, once. `on_shrunk` is called whenever the backlog has shrunk. */
void blocks_open(void (*on_shrunk)(void));

/* An empty block with room for BLOCK_BYTES. */
struct block *block_create(void);

/* Queues a block to be written. It becomes BLOCK_LOST if that fails. */
void block_store(struct block *block);

/* What a block holds, until it is discarded. */
struct block_contents block_contents(const struct block *block);

/* The owner is done with it. It is freed once it has no readers and is not being written. */
void block_discard(struct block *block);

/* In between, its memory and its place in the file stay as they are. */
void block_begin_reading(struct block *block);
void block_end_reading(struct block *block);

/* The file, for reading stored blocks. */
int blocks_file(void);

/* How many blocks wait to be written. */
size_t blocks_backlog(void);

#endif
