/* Carries out the table `plan` in the tree. Each path shows its old or its new state at every
 * moment, or nothing while a folder and a file trade places. No symbolic link is followed. */
#ifndef HELPERS_HISTORY_RESTORE_H
#define HELPERS_HISTORY_RESTORE_H

#include <jansson.h>

/* Keeps each file that the plan would destroy and that the store does not hold, and adds its path
 * to the array `kept`. It needs a transaction, and a failure is the store's problem. */
void restore_set_aside(int root, json_t *kept);

/* Adds an object with `path` and `why` to the array `failed` for each path that it had to leave. */
void restore_apply(int root, json_t *failed);

#endif
