/* A keeper's part in a sandboxed task: it starts a second keeper inside, and passes the task on.
 * Only that one can tell a signal from an exit code, or end the tree gently. */
#ifndef RUNTIME_SANDBOX_DELEGATE_H
#define RUNTIME_SANDBOX_DELEGATE_H

#include "runtime/supervise/tree.h"
#include "runtime/task/wire.h"

/* Returns with the ending once every process of the task is gone. What may be left in `tree` is
 * bubblewrap and the inner keeper, whose exit waits for the kernel to remove the mounts. */
void delegate_run(struct received_task *received, struct tree *tree, struct ending *ending);

/* After the ending has been reported: waits for those two, and frees the tree. */
void delegate_finish(struct tree *tree);

#endif
