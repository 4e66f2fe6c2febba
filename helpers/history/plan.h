/* Decides what an undo is to do, and changes nothing. The outcome is the temporary table `plan`,
 * whose rows are changes from what is there now to what is to be there. */
#ifndef HELPERS_HISTORY_PLAN_H
#define HELPERS_HISTORY_PLAN_H

#include "helpers/history/selection.h"

struct plan {
    /* The caller sets these. */
    const struct selection *selection;
    bool force;
    bool for_client;

    /* Arrays of paths. With `force`, the conflicts are in the plan too. */
    json_t *conflicts;
    json_t *restored;
    json_t *removed;
    json_t *settings; /* Those of the last two that only the user may restore. */
    json_t *skipped;  /* Objects with `path`, `reason` and `why`. */
    bool replaces_settings;
    json_t *removed_elsewhere; /* For a client: as in removed_lines.h. */
    bool has_losses;           /* Some file of the steps cannot be restored. */
};

/* It needs a transaction, and a checkpoint under the same lock. */
void plan_make(struct plan *plan);
void plan_free(struct plan *plan);

/* The plan's rows for store_change, with each folder before or after what is in it. */
sqlite3_stmt *plan_from_top(void);
sqlite3_stmt *plan_from_bottom(void);

/* Whether a row of the plan would destroy a file that the store does not hold. */
bool plan_needs_set_aside(const struct change *change);

#endif
