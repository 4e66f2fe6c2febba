#include "host/core/mcp/revision.h"

#include <string.h>

static const char *const names[REVISION_UNKNOWN] = {
    "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28",
};

enum revision revision_find(const char *name)
{
    for (unsigned index = 0; name != NULL && index < REVISION_UNKNOWN; index++) {
        if (strcmp(names[index], name) == 0) {
            return (enum revision)index;
        }
    }
    return REVISION_UNKNOWN;
}

const char *revision_name(enum revision revision)
{
    return names[revision];
}
