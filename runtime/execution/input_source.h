/* Reads this process's standard input on behalf of a program, and leaves in place what that program
 * does not read, as `while read x; do tool; done < list` needs. That is exact for a file. For a
 * pipe or a socket it is exact until the program has read INPUT_EXACT_BYTES; after that, up to
 * INPUT_AHEAD_BYTES more may be taken than it reads. */
#ifndef RUNTIME_EXECUTION_INPUT_SOURCE_H
#define RUNTIME_EXECUTION_INPUT_SOURCE_H

#include "runtime/base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    INPUT_PIECE_BYTES = 64 * 1024,
    INPUT_EXACT_BYTES = 256 * 1024,
    /* How far what was offered may be ahead of what the program has read. */
    INPUT_AHEAD_BYTES = 512 * 1024,
};

enum input_kind {
    INPUT_NONE, /* A terminal, /dev/null, or a descriptor that is not open for reading. */
    INPUT_FILE,
    INPUT_PIPE,
    INPUT_SOCKET,
    INPUT_STREAM, /* What is read of it is taken. */
};

struct input_source {
    enum input_kind kind;
    off_t start; /* Of a file. */
    uint64_t offered;
    uint64_t consumed;
    bool ended;
};

struct input_source input_source_open(void);

/* Whether more may be offered, once standard input polls as readable. */
bool input_source_has_room(const struct input_source *source);

/* Replaces what `piece` held with the next bytes, if any, or sets `ended`. Returns false and sets
 * errno if the input cannot be read. */
bool input_source_offer(struct input_source *source, struct buffer *piece);

/* The program has read `total` bytes in all, so they are taken from standard input. */
void input_source_consume(struct input_source *source, uint64_t total);

#endif
