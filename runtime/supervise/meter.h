/* The keeper's watch over a command's memory, processes and CPU time. It samples the process tree,
 * more often as the tree nears a limit, and less often while it sleeps. */
#ifndef RUNTIME_SUPERVISE_METER_H
#define RUNTIME_SUPERVISE_METER_H

#include "runtime/supervise/tmpfs_share.h"
#include "runtime/supervise/tree.h"
#include "runtime/task/task.h"

struct meter {
    struct task_limits limits;
    struct task_usage usage;
    struct tmpfs_share tmpfs;
    uint64_t due_ms; /* When meter_check next has work to do, on io_now_ms's clock. */
    uint64_t sampled_ms;
    uint64_t interval_ms;
    /* The last sample. `bound_bytes` counts a shared page once for each process. */
    uint64_t bound_bytes;
    uint64_t memory_bytes;
    uint64_t tasks;
    int64_t cpu_debt; /* CPU time beyond cpu_percent, in hundredths of a millisecond. */
    bool paused;
};

/* Call it as the task starts. The meter of anything but a command is never due. */
struct meter meter_start(const struct task_options *options);

/* Takes a sample if one is due, and pauses or resumes the tree to hold it to cpu_percent. Returns
 * false if the tree is past a limit, and the caller then kills it. The tree's main process must not
 * have been reaped. */
bool meter_check(struct meter *meter, const struct tree *tree);

/* Returns what the tree used, once all of it has been reaped. */
struct task_usage meter_finish(const struct meter *meter, const struct tree *tree);

#endif
