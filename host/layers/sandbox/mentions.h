/* The words of a failed command that may name a file or a program, from its arguments and its last
 * output. They only say where to look: findings.h checks each against the file system. All pure. */
#ifndef HOST_LAYERS_SANDBOX_MENTIONS_H
#define HOST_LAYERS_SANDBOX_MENTIONS_H

#include "runtime/base/buffer.h"

enum { MENTIONS_MAX = 256 };

/* What stood beside a word. */
enum mention_context {
    MENTION_IN_OUTPUT = 1 << 0,
    MENTION_RUN = 1 << 1,     /* It is where a shell takes a program's name. */
    MENTION_CHANGED = 1 << 2, /* It follows `>`, or is given to a program such as rm or touch. */
    /* Its line of output has this error, by its symbol or as strerror words it. */
    MENTION_ENOENT = 1 << 3,
    MENTION_EROFS = 1 << 4,
    MENTION_EBUSY = 1 << 5,
    MENTION_EXDEV = 1 << 6,
    MENTION_EPERM = 1 << 7,
    /* The sandbox saw a system call that was to change it, or that was to move a pinned folder. */
    MENTION_ATTEMPTED = 1 << 8,
    MENTION_PINNED = 1 << 9,
};

struct mention {
    char *text;
    unsigned context; /* Of every place where it stood. */
};

/* A zeroed one is empty. Words past MENTIONS_MAX are left out. */
struct mentions {
    struct mention items[MENTIONS_MAX];
    size_t count;
};

/* `lines` is as in struct ending. */
void mentions_read_attempts(struct mentions *mentions, const char *lines);

void mentions_read_arguments(struct mentions *mentions, const struct strings *arguments);

/* It reads from the last line to the first. */
void mentions_read_output(struct mentions *mentions, struct bytes output);

void mentions_free(struct mentions *mentions);

#endif
