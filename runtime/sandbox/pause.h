/* Stops the commands that run in a tree while a file lies bare in it, and lets them go on.
 *
 * Only the process group of each child of a process 1 is signalled. That takes a few system calls
 * however many processes there are, where a walk over all of them would outlast the mount. */
#ifndef RUNTIME_SANDBOX_PAUSE_H
#define RUNTIME_SANDBOX_PAUSE_H

#include "runtime/sandbox/mount_tree.h"

/* Until pause_end, a second call does nothing. */
void pause_begin(const struct mount_tree *tree);
void pause_end(void);

#endif
