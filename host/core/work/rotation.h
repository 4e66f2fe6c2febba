/* The two steps that make a token, so that a retried request cannot fence out its own sender. */
#ifndef HOST_CORE_WORK_ROTATION_H
#define HOST_CORE_WORK_ROTATION_H

#include "host/core/work/workspace.h"

/* The oldest prepared operation is forgotten for each one past this. */
enum { OPERATIONS_MAX = 1024 };

enum rotation_status { ROTATION_DONE, ROTATION_STALE, ROTATION_COOLDOWN, ROTATION_FULL };

struct rotation {
    enum rotation_status status;
    const struct workspace *workspace; /* When it is done. */
    uint64_t retry_after_ms;           /* In a cooldown. */
};

/* Changes nothing that a client can see. */
struct secret rotation_prepare(const struct root *root);

struct rotation rotation_commit(const struct root *root, const char *alias, const char *operation,
                                uint64_t now_ms);

#endif
