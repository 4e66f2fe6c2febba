#include "host/layers/output/text_watch.h"

#include "host/base/text/screen.h"
#include "host/layers/output/snapshot.h"
#include "runtime/base/offload.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 256 * 1024 };

struct stream_search {
    uint64_t offset; /* The next byte to search. */
    struct escape_reader reader;
    struct buffer recent; /* Enough of what came before to hold the start of a match. */
};

struct text_watch {
    const struct work *work; /* NULL once its owner has freed it. */
    char *text;
    bool is_reading;

    /* These are the worker's while it is reading. */
    struct stream_search streams[STREAM_COUNT];
    bool is_found;
    struct offload offload;
    struct snapshot snapshot;
    enum stream stream;
};

static void search(struct text_watch *watch, struct stream_search *stream, struct bytes data)
{
    const struct bytes text = bytes_of_text(watch->text);
    struct buffer *const recent = &stream->recent;
    if (strpbrk(text.data, "\x1b\r\b") != NULL) {
        buffer_append(recent, data.data, data.length);
    } else {
        escapes_strip(&stream->reader, data, false, recent);
    }
    watch->is_found = watch->is_found || bytes_contain(buffer_bytes(recent), text);
    buffer_drop(recent, recent->length - size_min(recent->length, text.length));
    stream->offset += data.length;
}

static void search_snapshot(struct offload *offload)
{
    struct text_watch *const watch = CONTAINER_OF(offload, struct text_watch, offload);
    const struct snapshot *const snapshot = &watch->snapshot;
    struct stream_search *const stream = &watch->streams[watch->stream];
    struct buffer data = {0};
    for (size_t index = snapshot_find_offset(snapshot, stream->offset);
         index < snapshot->count && !watch->is_found; index++) {
        const uint64_t start = snapshot->extents[index].offset;
        const size_t seen = stream->offset > start ? (size_t)(stream->offset - start) : 0;
        buffer_cut(&data, 0);
        if (snapshot_read(snapshot, index, &data)) {
            search(watch, stream, (struct bytes){data.data + seen, data.length - seen});
        }
    }
    stream->offset = snapshot->total_bytes;
    buffer_free(&data);
}

static void after_reading(struct offload *offload)
{
    struct text_watch *const watch = CONTAINER_OF(offload, struct text_watch, offload);
    snapshot_free(&watch->snapshot);
    watch->is_reading = false;
    if (watch->work == NULL) {
        text_watch_free(watch);
    }
}

static bool start_reading(struct text_watch *watch, enum stream stream)
{
    const char *const id = watch->work->output_id;
    const struct kept_stream *const kept = id != NULL ? kept_output_find(id, stream) : NULL;
    if (kept == NULL) {
        return false;
    }
    watch->stream = stream;
    watch->snapshot = snapshot_take(kept);
    watch->offload = (struct offload){.run = search_snapshot, .release = after_reading};
    watch->is_reading = offload_start(&watch->offload, INT64_MAX);
    if (!watch->is_reading) {
        snapshot_free(&watch->snapshot);
    }
    return watch->is_reading;
}

static void search_capture(struct text_watch *watch, enum stream stream)
{
    const struct capture *const capture = &watch->work->captures[stream];
    struct stream_search *const state = &watch->streams[stream];
    for (bool more = true; more && !watch->is_found && state->offset < capture->total;) {
        struct buffer data = {0};
        const uint64_t start =
            capture_read(capture, state->offset, capture->total, PIECE_BYTES, &data);
        if (start > state->offset && start_reading(watch, stream)) {
            buffer_free(&data);
            return;
        }
        state->offset = start;
        search(watch, state, buffer_bytes(&data));
        more = data.length > 0;
        buffer_free(&data);
    }
}

struct text_watch *text_watch_create(const struct work *work, const char *text,
                                     const uint64_t offsets[STREAM_COUNT])
{
    struct text_watch *const watch = memory_zeroed(sizeof *watch);
    watch->work = work;
    watch->text = memory_copy_text(text);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        watch->streams[stream].offset = offsets[stream];
    }
    return watch;
}

enum text_watch_state text_watch_look(struct text_watch *watch)
{
    for (enum stream stream = 0; stream < STREAM_COUNT && !watch->is_reading; stream++) {
        search_capture(watch, stream);
    }
    return watch->is_reading ? TEXT_WATCH_READING
           : watch->is_found ? TEXT_WATCH_FOUND
                             : TEXT_WATCH_ABSENT;
}

void text_watch_free(struct text_watch *watch)
{
    watch->work = NULL;
    if (!watch->is_reading) {
        for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
            buffer_free(&watch->streams[stream].recent);
        }
        free(watch->text);
        free(watch);
    }
}
