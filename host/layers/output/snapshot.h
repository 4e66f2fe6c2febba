/* What was kept of a stream at one moment, in a form that a worker thread can read while the loop
 * goes on appending to the stream, or drops it. */
#ifndef HOST_LAYERS_OUTPUT_SNAPSHOT_H
#define HOST_LAYERS_OUTPUT_SNAPSHOT_H

#include "host/layers/output/kept_output.h"

#include <sys/types.h>

/* One block as it was. Most members are those of struct block. */
struct extent {
    struct block *block; /* Only the loop may follow this. */
    const char *data;    /* NULL if the bytes are in the file. */
    uint64_t position;
    uint64_t offset;
    uint64_t lines_before; /* The newlines in the stream before it. */
    uint32_t length;
    uint32_t newlines;
    bool ends_line;
    bool has_escape;
};

struct snapshot {
    struct extent *extents;
    size_t count;
    int file;
    uint64_t total_bytes;
    uint64_t total_lines;
    uint64_t dropped_bytes;
};

/* Both are for the loop thread. The functions after them are for any. */
struct snapshot snapshot_take(const struct kept_stream *stream);
void snapshot_free(struct snapshot *snapshot);

/* The index of the extent that has this byte, or the newline before this line (from 1); failing
 * that, of the next extent; failing that, the count. */
size_t snapshot_find_offset(const struct snapshot *snapshot, uint64_t offset);
size_t snapshot_find_line(const struct snapshot *snapshot, uint64_t line);

/* Whether bytes were lost between this extent and the one before it. */
bool snapshot_has_gap_before(const struct snapshot *snapshot, size_t index);

/* Appends an extent's bytes. Returns false and sets errno. Blocks. */
bool snapshot_read(const struct snapshot *snapshot, size_t index, struct buffer *data);

/* Writes an extent's bytes after its first `done` to a non-blocking pipe, and returns as write
 * does. The snapshot must last until the pipe's reader is done. Blocks. */
ssize_t snapshot_send(const struct snapshot *snapshot, size_t index, size_t done, int pipe);

#endif
