/* Lines in and bytes out, on descriptors of any kind, without blocking the loop. */
#ifndef HOST_CLI_WRAP_LINES_H
#define HOST_CLI_WRAP_LINES_H

#include "runtime/base/buffer.h"

enum { LINE_BYTES_MAX = 64 * 1024 * 1024 };

struct lines;

/* Embedded in the owner. None of these may close the lines. */
struct lines_observer {
    /* With its newline. */
    void (*on_line)(struct lines_observer *observer, struct bytes line);
    /* Once. `rest` is what came after the last newline, or the start of a line that `overflowed`.
     */
    void (*on_end)(struct lines_observer *observer, struct bytes rest, bool overflowed);
    /* A read or a write has failed although the peer is there. That end is closed next. */
    void (*on_fault)(struct lines_observer *observer, int error);
};

/* Takes both descriptors, and makes them non-blocking. It starts out paused. */
struct lines *lines_open(int input, int output, struct lines_observer *observer);

enum lines_flow {
    LINES_READING,
    /* Nothing is read unless the peer closes its end. All that it sent then fits the kernel's
     * buffer, so that is read, and the end is reported. */
    LINES_THROTTLED,
    LINES_PAUSED,
};

void lines_set_flow(struct lines *lines, enum lines_flow flow);

/* Reads what the input holds now, even if paused, and takes that for its end. */
void lines_drain(struct lines *lines);

/* Queues a copy. What a peer that has gone cannot take is dropped. */
void lines_send(struct lines *lines, struct bytes data);
size_t lines_backlog(const struct lines *lines);

/* Closes the output, whatever the backlog. */
void lines_shut(struct lines *lines);

void lines_close(struct lines *lines);

#endif
