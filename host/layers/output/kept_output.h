/* Keeps the whole output of a client's commands, so that what a result cuts can be read later. */
#ifndef HOST_LAYERS_OUTPUT_KEPT_OUTPUT_H
#define HOST_LAYERS_OUTPUT_KEPT_OUTPUT_H

#include "host/core/work/work.h"
#include "host/layers/output/blocks.h"

#define KEPT_OUTPUT_ID_PREFIX "out_"

TAILQ_HEAD(block_list, block);

struct kept_output;

/* Its blocks are in order, and may have gaps between them. */
struct kept_stream {
    struct kept_output *output;
    struct block_list blocks;
    size_t block_count;
    uint64_t total_bytes;
    uint64_t dropped_lines; /* The newlines in the gap after its last block. */
    bool ends_line;
};

/* For a layer's `admit`: keeps what the command prints, and sets the work's `output_id`. A job's
 * output has the job's id. A run's output is dropped at the end, unless a result has named it. */
void kept_output_attach(struct work *work);

/* A stream of the output with this id, valid until the loop next runs; or NULL. */
const struct kept_stream *kept_output_find(const char *id, enum stream stream);

#endif
