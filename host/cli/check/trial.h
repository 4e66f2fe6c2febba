/* Takes one connector through its whole life in the real server, and prints a verdict on each step.
 * It needs a process of its own, because the connector may crash or hang. */
#ifndef HOST_CLI_CHECK_TRIAL_H
#define HOST_CLI_CHECK_TRIAL_H

#include <stdatomic.h>

enum trial_step {
    TRIAL_LOAD,
    TRIAL_START,
    TRIAL_RUN,
    TRIAL_STOP,
    TRIAL_DESTROY,
    TRIAL_UNLOAD,
    TRIAL_OVER, /* Every verdict is printed, and the exit status sums them up. */
};

/* In memory that is shared with the process that watches. */
struct trial_progress {
    _Atomic enum trial_step step;
};

extern const char *const trial_step_names[TRIAL_OVER + 1];

/* Returns the exit status. */
int trial_run(const char *wanted, struct trial_progress *progress);

#endif
