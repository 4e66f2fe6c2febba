/* An undo from start to end, for the user or for a client. */
#ifndef HELPERS_HISTORY_UNDO_H
#define HELPERS_HISTORY_UNDO_H

#include "helpers/history/selection.h"

struct undo_options {
    bool force;
    bool dry_run;
    bool for_client;
};

/* It needs the lock, and a checkpoint under it. Returns the report that docs/undo.md describes for
 * `sonbal undo --json`. If the store then has a problem, the report may be incomplete. */
json_t *undo_run(const struct selection *selection, struct undo_options options);

/* The request that finishes an undo which was killed, or NULL if there is none, or if a client has
 * worked since. */
json_t *undo_unfinished(void);

#endif
