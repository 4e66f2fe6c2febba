/* The first process's watch over what no mount can hold: the host can replace a protected path,
 * which takes its mount off, and a command can make a file that must not exist. */
#ifndef RUNTIME_SANDBOX_WATCH_H
#define RUNTIME_SANDBOX_WATCH_H

#include "runtime/task/task.h"

/* Whether either has happened, now or at an earlier call. The tree must then be killed with no
 * grace. From the first call on, a change beside such a path raises SIGCHLD, to end a tree_wait.
 * Not every change does; one that another machine makes on a shared disk does not. */
bool watch_finds_breach(void);

/* Once the tree is gone. Removes what must not exist, and says in the ending what was found. */
void watch_finish(struct ending *ending);

#endif
