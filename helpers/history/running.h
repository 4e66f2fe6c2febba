/* The work that runs in a project, in all of its servers. Each process that records keeps a locked
 * file in the store's folder `running`, so the kernel tells the others whether it is alive.
 *
 * One piece of work is an object with `source`, and any of `argv`, `job`, `paths` (for a file
 * tool), `unsure` (it began without a checkpoint) and `lost` (it ended without a checkpoint). */
#ifndef HELPERS_HISTORY_RUNNING_H
#define HELPERS_HISTORY_RUNNING_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* Makes this process's file if it has none. It needs the lock. */
void running_join(void);
void running_leave(void);

/* This process's work, as an array that the caller may change and then publishes. */
json_t *running_own(void);
void running_publish(void);

/* Says that this process records for a server that began `session`. */
void running_set_session(int64_t session);

struct running {
    json_t *work;           /* Of every process, this one first. */
    int64_t oldest_session; /* Of the live servers; INT64_MAX if there is none. */
    bool has_others;        /* Another process has a file. */
    struct strings dead;    /* The files of processes that were killed. */
};

/* It needs the lock. */
struct running running_survey(void);

/* With `recorded`, a checkpoint has dealt with the lost work, which is then forgotten. */
void running_free(struct running *running, bool recorded);

#endif
