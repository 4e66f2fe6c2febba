/* What linux_tree.c shares with the other readers of /proc. */
#ifndef RUNTIME_SYSTEM_LINUX_TREE_H
#define RUNTIME_SYSTEM_LINUX_TREE_H

#include "runtime/base/buffer.h"

/* Appends the children of each thread of a process, as numbers that a space follows. `process` is
 * its directory in /proc. */
bool linux_read_children(int process, struct buffer *list);

#endif
