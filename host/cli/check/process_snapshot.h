/* What a connector can change in the process that it shares, noted so as to compare it later. */
#ifndef HOST_CLI_CHECK_PROCESS_SNAPSHOT_H
#define HOST_CLI_CHECK_PROCESS_SNAPSHOT_H

#include <stdbool.h>

enum { SNAPSHOT_SIGNALS = 32, SNAPSHOT_DESCRIPTORS = 1024 };

struct process_snapshot {
    void (*handlers[SNAPSHOT_SIGNALS])(int);
    bool open[SNAPSHOT_DESCRIPTORS];
    unsigned threads;
};

void process_snapshot_take(struct process_snapshot *snapshot);

/* The first signal whose handling has changed since, or 0. */
int process_snapshot_changed_signal(const struct process_snapshot *snapshot);

/* How many descriptors have been opened since, and are still open. */
unsigned process_snapshot_new_descriptors(const struct process_snapshot *snapshot);

/* Whether there are more threads than there were. It gives them half a second to end. */
bool process_snapshot_has_new_threads(const struct process_snapshot *snapshot);

#endif
