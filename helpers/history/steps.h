/* The tables `steps` and `changes`. */
#ifndef HELPERS_HISTORY_STEPS_H
#define HELPERS_HISTORY_STEPS_H

#include "helpers/history/state.h"

#include <jansson.h>
#include <sqlite3.h>

/* Who made a step's changes. The store holds these numbers, so they never change. */
enum owner { OWNER_USER = 0, OWNER_CLIENT = 1, OWNER_UNKNOWN = 2 };

struct step {
    int64_t number; /* 0 until it is stored. */
    int64_t last;   /* The last of the steps that were merged into it, or else its own number. */
    int64_t time;   /* In milliseconds since 1970. */
    enum owner owner;
    /* An object with `source`, and any of `argv`, `overlapped` and `undid`. */
    json_t *details;
};

/* Adds a change to the step, and first stores the step if this is its first. */
void steps_add_change(struct step *step, const struct change *change);

/* Reads the first step that is `number`, holds it after a merge, or comes later. The caller frees
 * its details. */
bool steps_find_from(int64_t number, struct step *step);

/* The latest step that a client caused, or 0. One that only changed something inside a path that is
 * left out, such as a cache, does not count. */
int64_t steps_latest_by_client(void);

/* Each gives rows for store_change, in the order of their paths. steps_net_changes first fills the
 * temporary table `net` with what the steps from `first` to `last` did together. */
sqlite3_stmt *steps_changes(int64_t step);
sqlite3_stmt *steps_net_changes(int64_t first, int64_t last);

/* Makes one step of those from `first` to `last`, with the first one's number. */
void steps_merge(int64_t first, int64_t last);

/* Each is a name for JSON, or words for a person. */
extern const char *const owner_names[];
extern const char *const omission_names[OMISSION_COUNT];
extern const char *const omission_phrases[OMISSION_COUNT];

#endif
