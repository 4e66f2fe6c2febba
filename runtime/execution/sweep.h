/* The server's own children: it reaps them, and kills the orphans that a lost keeper leaves. */
#ifndef RUNTIME_EXECUTION_SWEEP_H
#define RUNTIME_EXECUTION_SWEEP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sweep_observer {
    bool (*is_keeper)(pid_t pid);
    void (*on_keeper_stopped)(pid_t pid);
    void (*on_keeper_reaped)(pid_t pid);
    /* After sweep_start: no orphan is left. */
    void (*on_swept)(uint32_t killed);
};

/* Starts watching for SIGCHLD. The observer must outlive the loop. Sets errno on failure. */
bool sweep_open(const struct sweep_observer *observer);

/* Marks a child that the server has started itself, and that is no keeper, as no orphan either. */
void sweep_spare(pid_t pid);

/* Kills orphans, without a grace period, until none is left: while a tree has no keeper, the
 * server's own death would leave it running. Nothing is called back before this returns. */
void sweep_start(void);

#endif
