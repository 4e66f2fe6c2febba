/* The thread that writes blocks to their file. It is not one of the pool's, so that it can go from
 * one block to the next without a word from the loop, and a disk that hangs holds no other step. */
#ifndef HOST_LAYERS_OUTPUT_BLOCK_WRITER_H
#define HOST_LAYERS_OUTPUT_BLOCK_WRITER_H

#include "host/layers/output/blocks.h"

STAILQ_HEAD(block_queue, block);

/* Searches a block's data, on any thread. */
struct block_contents block_writer_survey(const struct block *block);

/* The rest are for the loop. `on_written` runs there once blocks can be collected. */
void block_writer_open(void (*on_written)(void));

/* Takes all of `blocks`. Until one is collected, the thread reads its data, length and position,
 * and sets its `error` and `contents`. */
void block_writer_give(struct block_queue *blocks);

/* Appends those that it is done with. Returns the file, or -1 while there is none. */
int block_writer_collect(struct block_queue *blocks);

#endif
