/* What no mount can prevent: the host can replace a protected path, which takes its mount off, and
 * a command can make a file that must not exist. After either, the commands must end at once. */
#ifndef RUNTIME_SANDBOX_BREACH_H
#define RUNTIME_SANDBOX_BREACH_H

#include "runtime/sandbox/mount_tree.h"
#include "runtime/task/task.h"

/* In the launcher: has the path cache notice the next change to any such path. */
void breach_watch(const struct mount_tree *tree);

/* In the launcher: whether either has happened. If so, it says what in the ending's detail. */
bool breach_find(const struct mount_tree *tree, struct ending *ending);

/* Once no command is left: removes the files that must not exist. `top` is the tree's, or AT_FDCWD
 * inside the sandbox. Returns whether there was one, and then says so in the ending's detail. */
bool breach_remove_forbidden(int top, const struct layout *layout, struct ending *ending);

#endif
