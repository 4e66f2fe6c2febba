/* `history` in sonbal.json. */
#ifndef HOST_BASE_CONFIG_HISTORY_OPTIONS_H
#define HOST_BASE_CONFIG_HISTORY_OPTIONS_H

#include "host/base/config/document.h"

struct history_options {
    bool enabled;
    uint64_t max_bytes;
    uint64_t max_file_bytes;
    /* Patterns as in a deny rule, each absolute or relative to the root. */
    struct strings exclude;
    struct strings include;
};

/* Returns false after recording a fault in the document. */
bool history_options_read(struct document *document, struct history_options *options);

#endif
