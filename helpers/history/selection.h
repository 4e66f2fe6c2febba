/* The steps and paths that a request names. */
#ifndef HELPERS_HISTORY_SELECTION_H
#define HELPERS_HISTORY_SELECTION_H

#include "helpers/history/steps.h"
#include "runtime/base/buffer.h"

struct selection {
    struct step first;
    int64_t last;
    struct strings paths; /* None means all. */
};

/* Reads `step`, `since`, `until` and `paths`. Without a step it takes the latest that a client
 * caused. Returns NULL, or why there is no such step, which the caller frees. Call selection_free
 * in either case. */
char *selection_read(struct selection *selection, const json_t *request);

/* Whether `path` is, lies under, or fits as a pattern, one of the paths. */
bool selection_has_path(const struct strings *paths, const char *path);

/* A complaint about the first of the paths that fits nothing that the steps changed, or NULL. The
 * caller frees it. */
char *selection_check_paths(const struct selection *selection);

void selection_free(struct selection *selection);

#endif
