/* One task, from its launch until nothing of it is left, as the server sees it. */
#ifndef RUNTIME_EXECUTION_EXECUTION_H
#define RUNTIME_EXECUTION_EXECUTION_H

#include "runtime/base/buffer.h"
#include "runtime/task/task.h"

enum stream { STREAM_OUTPUT, STREAM_ERROR, STREAM_COUNT };

struct execution;

/* Embedded in the execution's owner, which it must outlast until on_gone. */
struct execution_observer {
    /* Optional. The main process runs. Output can arrive before this does. */
    void (*on_started)(struct execution_observer *observer);
    /* Output is drained as fast as it comes, unless it is paused. The bytes are valid only during
     * the call. */
    void (*on_output)(struct execution_observer *observer, enum stream stream, struct bytes data);
    /* Once, after all output: the tree is gone, and the execution is no longer valid. */
    void (*on_gone)(struct execution_observer *observer, const struct ending *ending);
    /* At most once, before on_gone: something has resisted SIGKILL for too long. The ending is
     * ENDING_CLEANUP_INCOMPLETE, and no more output follows. */
    void (*on_stuck)(struct execution_observer *observer, const struct ending *ending);
};

/* Starts a task; pool_open must have succeeded. `input` is its standard input, or empty for
 * /dev/null. Both are copied. Nothing is called back before this returns. Gives NULL and sets errno
 * when descriptors or processes have run out. */
struct execution *execution_start(const struct task *task, struct bytes input,
                                  struct execution_observer *observer);

/* While output is paused, a task that fills its pipes waits. What they hold when the tree is gone
 * is passed on all the same. */
void execution_pause_output(struct execution *execution, bool paused);

/* For a task with on_started: its CPU time so far, and in place of its peak the memory that it had
 * at the keeper's last look. */
struct task_usage execution_usage(const struct execution *execution);

/* Begins to end the tree. The ending is ENDING_CANCELLED, unless another came first. */
void execution_cancel(struct execution *execution);

/* Kills a keeper that no longer answers, and then its tree. The ending is ENDING_KEEPER_LOST. */
void execution_kill(struct execution *execution);

#endif
