/* A checkpoint: brings the store up to date with the tree, and makes one step of the differences,
 * for whoever was running. */
#ifndef HELPERS_HISTORY_CHECKPOINT_H
#define HELPERS_HISTORY_CHECKPOINT_H

#include "helpers/history/scan.h"

/* Once, first: sets the process up to work on a project, as host/layers/history/project.h describes
 * one. */
void checkpoint_prepare(const json_t *project, bool may_start_store);

/* Opens the project's root. Gives -1 after a problem. */
int checkpoint_open_root(void);

struct checkpoint {
    /* Optional. The work that has just ended, which is still in running_own. A file tool's
     * checkpoint looks only at that tool's paths. */
    const json_t *ending;
    bool starts_session;
    scan_progress_fn *on_progress; /* Optional. */

    /* checkpoint_take sets the rest. The caller frees the list. */
    int64_t step; /* 0 if nothing had changed. */
    bool has_others;
    bool overflowed;
    struct strings lost; /* As in struct scan. */
};

/* It needs the lock. Returns false after a problem. */
bool checkpoint_take(struct checkpoint *checkpoint);

/* Has the targets of the hidden links that are on record hidden too. */
void checkpoint_follow_hidden_links(void);

#endif
