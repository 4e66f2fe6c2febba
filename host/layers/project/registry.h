/* The servers that `sonbal run` has started. Each keeps a record in the state folder and holds a
 * lock on it. The kernel drops the lock however the process ends, and tells others who holds it. */
#ifndef HOST_LAYERS_PROJECT_REGISTRY_H
#define HOST_LAYERS_PROJECT_REGISTRY_H

#include "host/core/work/work.h"

enum { REGISTRY_VERSION = 1 };

/* Makes this server's record. `root` must stay. Returns false after logging. Blocks. */
bool registry_join(const char *root);

/* Lists the work as a job for as long as it runs. The record follows soon, off the loop. */
void registry_add_job(struct work *work);

/* Removes the record, if there is one. */
void registry_leave(void);

/* Returns a new array of the live servers of the real path `root`, and removes the records of dead
 * ones. Each is {pid, agent, started, jobs: [{argv, started}]}, with times in Unix seconds.
 * `started` is null for a server whose record was deleted, or is in another state folder.
 * `pid` is 0 for a server in a process namespace that this one cannot see. A server must not call
 * this after joining, since closing its own record would drop the lock. Gives NULL after logging.
 * Blocks. */
json_t *registry_list(const char *root);

#endif
