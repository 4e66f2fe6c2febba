/* Replaces known secrets in a stream, however its bytes are split into pieces. */
#ifndef HOST_BASE_TEXT_MASK_H
#define HOST_BASE_TEXT_MASK_H

#include "runtime/base/buffer.h"

#define MASK_TEXT "[masked]"

/* A shorter value is left alone, since it would match ordinary text everywhere. */
enum { MASK_LENGTH_MIN = 4 };

/* Set `secrets` in a zeroed one. The list must outlast it. */
struct mask {
    const struct strings *secrets;
    struct buffer held; /* What may be the start of a secret. */
    size_t covered;     /* How much of that belongs to one that was already replaced. */
};

/* Appends to `output` as much as can be judged yet. */
void mask_feed(struct mask *mask, struct bytes data, struct buffer *output);

/* The same without a copy where none is needed: the bytes that it returns, which are part of
 * `data`, come after those that it appends. */
struct bytes mask_pass(struct mask *mask, struct bytes data, struct buffer *output);

/* At the end of the stream: appends the rest, and frees what the mask held. */
void mask_finish(struct mask *mask, struct buffer *output);

#endif
