/* Finding the text that an edit replaces. Every function here is pure, and takes linear time. */
#ifndef RUNTIME_FILES_MATCH_H
#define RUNTIME_FILES_MATCH_H

#include "runtime/base/buffer.h"

#include <stdint.h>

enum { MATCH_LINES_MAX = 20 };

struct matches {
    uint64_t count;                  /* Those that overlap count too. */
    uint32_t lines[MATCH_LINES_MAX]; /* Where the first ones start, from 1. */
    uint64_t start;                  /* The bytes of the first. */
    uint64_t end;
};

/* LF and CRLF match each other, unless `wanted` has a CR and is there exactly as it is. */
struct matches match_find(struct bytes text, struct bytes wanted);

/* Embedded in whatever is told of each match. */
struct match_visitor {
    void (*visit)(struct match_visitor *visitor, size_t start, size_t end);
};

/* As match_find, but it passes over a match that overlaps the one before, and visits the others. */
struct matches match_each(struct bytes text, struct bytes wanted, struct match_visitor *visitor);

/* Appends `added` with the line ends that `text` has at `position`. */
void match_line_ends(struct buffer *result, struct bytes added, struct bytes text, size_t position);

#endif
