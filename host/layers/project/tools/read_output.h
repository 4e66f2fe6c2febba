/* The two halves of read_output. Each takes the snapshot, and answers the call. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_READ_OUTPUT_H
#define HOST_LAYERS_PROJECT_TOOLS_READ_OUTPUT_H

#include "host/core/tools/tool.h"
#include "host/layers/output/snapshot.h"

struct output_range {
    uint64_t first_line; /* From 1. */
    uint64_t line_count; /* 0 is no limit. */
    uint64_t offset;     /* If it is not 0, a page starts at this byte instead. */
};

void read_output_page(struct call *call, struct snapshot snapshot, struct output_range range);
void read_output_search(struct call *call, struct snapshot snapshot, struct output_range range,
                        const char *pattern);

/* Starts an `ok` result with the snapshot's totals, and a note of any gap. */
struct result read_output_result(const struct snapshot *snapshot);

#endif
