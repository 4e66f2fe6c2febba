/* Waiting for, ending and reaping all of a keeper's descendants. Deadlines are io_now_ms() times.
 */
#ifndef RUNTIME_SUPERVISE_TREE_H
#define RUNTIME_SUPERVISE_TREE_H

#include "runtime/system/pid_set.h"

#include <time.h>

enum { TREE_WAKERS = 4 };

struct tree {
    pid_t main;
    bool main_ended;
    int main_status;
    bool empty; /* The kernel has said that this process has no child. */
    struct pid_set signalled;
    /* Of the processes that were reaped, and all that those had reaped. */
    uint64_t reaped_cpu_us;
    uint64_t largest_resident_bytes;
    timer_t wakers[TREE_WAKERS];
    unsigned waker_count;
};

/* Blocks every signal, so that only SIGKILL and SIGSTOP affect a keeper. */
void tree_prepare_signals(void);

/* Sleeps until a child changes state, the deadline passes, or `descriptor` (which may be -1) is
 * readable. Returns true for the last of these. */
bool tree_wait(int descriptor, uint64_t deadline);

/* Collects children that have ended. */
void tree_reap(struct tree *tree);

/* What is being ended may stop this process, and there may be no server left to notice. So this has
 * it continued after 1, 2, 4 and 8 seconds, unless tree_finish() comes first. */
void tree_set_wakers(struct tree *tree);

/* Sends SIGTERM to whatever is left, and gives it a second to go. */
void tree_terminate(struct tree *tree);

/* Sends SIGKILL until nothing is left. Returns false if the deadline passes first. */
bool tree_kill(struct tree *tree, uint64_t deadline);

/* Frees the tree, and returns how many processes besides the main one were signalled. */
uint32_t tree_finish(struct tree *tree);

/* Reaps the zombie `pid`, first killing its process group. The zombie holds the group's number, and
 * a signal to a group also reaches a chain that forks faster than it can be listed. */
void tree_reap_with_group(pid_t pid, int *status);

#endif
