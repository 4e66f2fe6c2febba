/* Parses what `rg --null --with-filename --line-number --column` prints, as it arrives. Of a long
 * line it keeps only the part around the first match. ripgrep's --json would hold each line whole,
 * with an entry for every match in it. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_RIPGREP_OUTPUT_H
#define HOST_LAYERS_PROJECT_TOOLS_RIPGREP_OUTPUT_H

#include "runtime/base/buffer.h"

#include <stdint.h>

enum record_kind { RECORD_MATCH, RECORD_CONTEXT, RECORD_FILE, RECORD_BINARY };

struct ripgrep_record {
    enum record_kind kind;
    const char *path; /* Without a leading "./". */
    uint64_t line;
    struct bytes text; /* Without its line end, and with "…" where it was shortened. */
};

enum record_part { PART_PATH, PART_LINE, PART_COLUMN, PART_TEXT };

/* Set the first two members in a zeroed one. */
struct ripgrep_output {
    void (*on_record)(struct ripgrep_output *output, const struct ripgrep_record *record);
    bool is_list; /* The output is that of --files. */

    enum record_part part;
    struct buffer path;
    uint64_t line;
    uint64_t column; /* In bytes, from 1; 0 for a line of context. */
    uint64_t length; /* Of the text so far. */
    struct buffer start;
    struct buffer around_match;
};

void ripgrep_output_feed(struct ripgrep_output *output, struct bytes data);
void ripgrep_output_free(struct ripgrep_output *output);

#endif
