#include "runtime/execution/capture.h"

#include "runtime/base/text.h"

#include <string.h>

/* Each part holds TEXT_CONTEXT bytes more than its limit, on the side of the gap, so that both
 * sides of a cut can be seen. Byte n after the head is at n modulo the size of the ring. */
static size_t head_size(const struct capture *capture)
{
    return capture->head_limit + TEXT_CONTEXT;
}

static size_t ring_size(const struct capture *capture)
{
    return capture->tail_limit + TEXT_CONTEXT;
}

static size_t ring_position(const struct capture *capture, uint64_t offset)
{
    return (size_t)((offset - head_size(capture)) % ring_size(capture));
}

void capture_append(struct capture *capture, struct bytes data)
{
    size_t done = size_min(data.length, head_size(capture) - capture->head.length);
    buffer_append(&capture->head, data.data, done);
    const size_t growth = size_min(data.length - done, ring_size(capture) - capture->ring.length);
    buffer_append(&capture->ring, data.data + done, growth);
    done += growth;
    if (data.length - done > ring_size(capture)) {
        done = data.length - ring_size(capture);
    }
    while (done < data.length) {
        const size_t position = ring_position(capture, capture->total + done);
        const size_t count = size_min(data.length - done, ring_size(capture) - position);
        memcpy(capture->ring.data + position, data.data + done, count);
        done += count;
    }
    capture->total += data.length;
}

void capture_free(struct capture *capture)
{
    buffer_free(&capture->head);
    buffer_free(&capture->ring);
}

bool capture_has_gap(const struct capture *capture)
{
    return capture->total > capture->head_limit + capture->tail_limit;
}

/* Appends the bytes from `start` to `end`, all of which must be held. */
static void copy(const struct capture *capture, uint64_t start, uint64_t end, struct buffer *data)
{
    while (start < end) {
        const bool in_head = start < head_size(capture);
        const struct buffer *const part = in_head ? &capture->head : &capture->ring;
        const size_t position = in_head ? (size_t)start : ring_position(capture, start);
        const size_t count = size_min((size_t)(end - start), part->length - position);
        buffer_append(data, part->data + position, count);
        start += count;
    }
}

static uint64_t earlier(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

/* Moves `offset` off the middle of a character, as `cut` decides from the bytes around it. */
static uint64_t align(const struct capture *capture, uint64_t offset,
                      size_t (*cut)(struct bytes, size_t))
{
    const uint64_t start = offset - earlier(offset, TEXT_CONTEXT);
    struct buffer around = {0};
    copy(capture, start, earlier(offset + TEXT_CONTEXT, capture->total), &around);
    const uint64_t aligned = start + cut(buffer_bytes(&around), (size_t)(offset - start));
    buffer_free(&around);
    return aligned;
}

static uint64_t gap_start(const struct capture *capture)
{
    return align(capture, capture->head_limit, text_cut_before);
}

static uint64_t gap_end(const struct capture *capture)
{
    return align(capture, capture->total - capture->tail_limit, text_cut_after);
}

bool capture_split(const struct capture *capture, size_t limit, struct buffer *head,
                   struct buffer *tail)
{
    const bool gap = capture_has_gap(capture);
    if (!gap && capture->total <= limit) {
        copy(capture, 0, capture->total, head);
        return false;
    }
    const size_t first = size_min(limit - limit / 2, gap ? capture->head_limit : limit);
    const size_t last = size_min(limit / 2, gap ? capture->tail_limit : limit);
    copy(capture, 0, align(capture, first, text_cut_before), head);
    copy(capture, align(capture, capture->total - last, text_cut_after), capture->total, tail);
    return true;
}

uint64_t capture_end(const struct capture *capture, bool open)
{
    if (!open) {
        return capture->total;
    }
    const uint64_t start = capture->total - earlier(capture->total, TEXT_CONTEXT);
    struct buffer last = {0};
    copy(capture, start, capture->total, &last);
    const uint64_t end = start + text_complete_length(buffer_bytes(&last));
    buffer_free(&last);
    return end;
}

uint64_t capture_latest(const struct capture *capture, uint64_t count)
{
    const uint64_t offset = capture->total - earlier(count, capture->total);
    if (capture_has_gap(capture) && count > capture->tail_limit && offset >= gap_start(capture)) {
        return gap_end(capture);
    }
    return align(capture, offset, text_cut_after);
}

uint64_t capture_read(const struct capture *capture, uint64_t offset, uint64_t end, size_t limit,
                      struct buffer *data)
{
    if (capture_has_gap(capture)) {
        const uint64_t head_end = gap_start(capture);
        const uint64_t tail_start = gap_end(capture);
        if (offset < head_end) {
            end = earlier(end, head_end);
        } else if (offset < tail_start) {
            offset = tail_start;
        }
    }
    struct buffer found = {0};
    copy(capture, offset, earlier(end, offset + limit + TEXT_CONTEXT), &found);
    buffer_append(data, found.data, text_fit(buffer_bytes(&found), limit));
    buffer_free(&found);
    return offset;
}
