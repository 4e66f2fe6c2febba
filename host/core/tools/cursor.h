/* A place in a job's output: its serial number and an offset in each stream, as "c7.120.0". */
#ifndef HOST_CORE_TOOLS_CURSOR_H
#define HOST_CORE_TOOLS_CURSOR_H

#include "runtime/execution/execution.h"

struct cursor {
    uint64_t job;
    uint64_t offsets[STREAM_COUNT];
};

/* The caller frees the text. */
char *cursor_format(const struct cursor *cursor);

bool cursor_parse(const char *text, struct cursor *cursor);

#endif
