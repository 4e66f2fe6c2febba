/* Lets a task's process 1 see, without waking the launcher, that the task has changed nothing that
 * the launcher follows. Its result then need not wait for the launcher.
 *
 * That is so if inotify has no event waiting and the launcher has dealt with all that it has read.
 * The second fact is a flag in memory that the launcher shares with its children. */
#ifndef RUNTIME_SANDBOX_QUIET_H
#define RUNTIME_SANDBOX_QUIET_H

#include <stdbool.h>

/* In the launcher, which must clear the flag before it reads an event. Returns the flag as it was.
 */
bool quiet_set(bool is_quiet);

/* In a process 1 that was started after the first quiet_set. `changes` is the path cache's
 * descriptor. */
bool quiet_holds(int changes);

#endif
