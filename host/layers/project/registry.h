/* The servers that `sonbal run` has started. Each keeps a record in its server folder. */
#ifndef HOST_LAYERS_PROJECT_REGISTRY_H
#define HOST_LAYERS_PROJECT_REGISTRY_H

#include "host/core/work/work.h"

enum { REGISTRY_VERSION = 1 };

/* Makes this server's record.  Returns false after logging. Blocks. */
bool registry_join(const char *root);

/* Lists the work as a job for as long as it runs. The record follows soon, off the loop. */
void registry_add_job(struct work *work);

/* Returns a new array of the live servers of the real path `root`.
 * Each is {pid, agent, started, jobs: [{argv, started}]}, with times in Unix seconds.
 * `started` is null for a server whose record was deleted, or is in another state folder.
 * `pid` is 0 for a server in a process namespace that this one cannot see.  Gives NULL after
 * logging. Blocks. */
json_t *registry_list(const char *root);

#endif
