#include "host/layers/output/snapshot.h"

#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct snapshot snapshot_take(const struct kept_stream *stream)
{
    struct snapshot snapshot = {
        .extents = memory_allocate((stream->block_count + 1) * sizeof *snapshot.extents),
        .file = blocks_file(),
        .total_bytes = stream->total_bytes,
        .total_lines = stream->dropped_lines + !stream->ends_line,
        .dropped_bytes = stream->total_bytes,
    };
    struct block *block = NULL;
    uint64_t lines = 0;
    TAILQ_FOREACH (block, &stream->blocks, in_stream) {
        const struct block_contents contents = block_contents(block);
        lines += block->dropped_lines;
        if (block->state != BLOCK_LOST) {
            block_begin_reading(block);
            snapshot.dropped_bytes -= block->length;
            snapshot.extents[snapshot.count++] = (struct extent){
                block,         block->data,       block->position,  block->offset,      lines,
                block->length, contents.newlines, block->ends_line, contents.has_escape};
        }
        lines += contents.newlines;
    }
    snapshot.total_lines += lines;
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->count; index++) {
        block_end_reading(snapshot->extents[index].block);
    }
    free(snapshot->extents);
    *snapshot = (struct snapshot){0};
}

size_t snapshot_find_offset(const struct snapshot *snapshot, uint64_t offset)
{
    size_t index = 0;
    while (index < snapshot->count &&
           snapshot->extents[index].offset + snapshot->extents[index].length <= offset) {
        index++;
    }
    return index;
}

size_t snapshot_find_line(const struct snapshot *snapshot, uint64_t line)
{
    size_t index = 0;
    while (index < snapshot->count &&
           snapshot->extents[index].lines_before + snapshot->extents[index].newlines + 1 < line) {
        index++;
    }
    return index;
}

bool snapshot_has_gap_before(const struct snapshot *snapshot, size_t index)
{
    const struct extent *const extent = &snapshot->extents[index];
    return extent->offset != (index > 0 ? extent[-1].offset + extent[-1].length : 0);
}

bool snapshot_read(const struct snapshot *snapshot, size_t index, struct buffer *data)
{
    const struct extent *const extent = &snapshot->extents[index];
    if (extent->data != NULL) {
        buffer_append(data, extent->data, extent->length);
        return true;
    }
    errno = EIO;
    const bool whole = pread(snapshot->file, buffer_reserve(data, extent->length), extent->length,
                             (off_t)extent->position) == (ssize_t)extent->length;
    buffer_commit(data, whole ? extent->length : 0);
    return whole;
}

ssize_t snapshot_send(const struct snapshot *snapshot, size_t index, size_t done, int pipe)
{
    const struct extent *const extent = &snapshot->extents[index];
    return extent->data != NULL ? write(pipe, extent->data + done, extent->length - done)
                                : system_file_to_pipe(snapshot->file, extent->position + done, pipe,
                                                      extent->length - done);
}
