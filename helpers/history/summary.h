/* A step as `sonbal history --json` and list_changes describe it. */
#ifndef HELPERS_HISTORY_SUMMARY_H
#define HELPERS_HISTORY_SUMMARY_H

#include "helpers/history/steps.h"
#include "runtime/base/buffer.h"

struct summary_options {
    bool for_client;  /* Hidden paths are left out, and .git's inner files count as one. */
    size_t paths_max; /* For each list; 0 is no limit. */
    const struct strings *paths; /* Optional, as for selection_has_path. */
};

/* Returns a new object, or NULL if none of the step's paths is to be shown. */
json_t *summary_of_step(const struct step *step, const struct summary_options *options);

/* The summary's source and command on one line. The caller frees it. */
char *summary_title(const json_t *summary);

/* Whether the change is a folder that comes or goes with something in it, in one of these steps. */
bool summary_change_is_implied(const struct change *change, int64_t first, int64_t last);

/* Saves the counts of lines that summaries have worked out, unless the store is busy. */
void summary_save_counts(void);

#endif
