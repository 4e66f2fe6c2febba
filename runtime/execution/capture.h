/* Keeps the first and the latest bytes of a stream, in memory that does not grow with it. Offsets
 * count from the start of the stream. No cut that is made here splits a character. */
#ifndef RUNTIME_EXECUTION_CAPTURE_H
#define RUNTIME_EXECUTION_CAPTURE_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* Set the two limits in a zeroed one. */
struct capture {
    size_t head_limit;
    size_t tail_limit;
    uint64_t total;
    struct buffer head;
    struct buffer ring;
};

void capture_append(struct capture *capture, struct bytes data);
void capture_free(struct capture *capture);

/* Whether some of the stream is no longer kept. */
bool capture_has_gap(const struct capture *capture);

/* Appends the whole stream to `head` if all of it is kept and it has at most `limit` bytes.
 * Otherwise appends its start to `head` and its end to `tail`, each as far as it is kept and up to
 * half the limit, and returns true. */
bool capture_split(const struct capture *capture, size_t limit, struct buffer *head,
                   struct buffer *tail);

/* The offset up to which the stream can be read. While it is `open`, that leaves out a last
 * character that is only partly written. */
uint64_t capture_end(const struct capture *capture, bool open);

/* The offset of the first kept byte among the latest `count`. */
uint64_t capture_latest(const struct capture *capture, uint64_t count);

/* Appends up to `limit` adjoining bytes from the first kept one at or after `offset`, and not past
 * `end`, and returns where they start. As with text_fit, one character may exceed the limit. */
uint64_t capture_read(const struct capture *capture, uint64_t offset, uint64_t end, size_t limit,
                      struct buffer *data);

#endif
