/* What no mount can prevent: the host can replace a protected path, which takes its mount off. The
 * commands must then end at once. */
#ifndef RUNTIME_SANDBOX_BREACH_H
#define RUNTIME_SANDBOX_BREACH_H

#include "runtime/sandbox/mount_tree.h"
#include "runtime/task/task.h"

/* In the launcher: has the path cache notice the next change to any such path. */
void breach_watch(const struct mount_tree *tree);

/* In the launcher: whether that has happened. If so, it says what in the ending's detail. */
bool breach_find(struct mount_tree *tree, struct ending *ending);

#endif
