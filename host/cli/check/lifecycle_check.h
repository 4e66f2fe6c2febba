/* Takes one connector through its whole life in the real server, and prints a verdict on each step.
 * It needs a process of its own, because the connector may crash or hang. */
#ifndef HOST_CLI_CHECK_LIFECYCLE_CHECK_H
#define HOST_CLI_CHECK_LIFECYCLE_CHECK_H

#include <stdatomic.h>

enum lifecycle_step {
    LIFECYCLE_LOAD,
    LIFECYCLE_START,
    LIFECYCLE_RUN,
    LIFECYCLE_STOP,
    LIFECYCLE_DESTROY,
    LIFECYCLE_UNLOAD,
    LIFECYCLE_OVER, /* Every verdict is printed, and the exit status sums them up. */
};

/* In memory that is shared with the process that watches. */
struct lifecycle_progress {
    _Atomic enum lifecycle_step step;
};

extern const char *const lifecycle_step_names[LIFECYCLE_OVER + 1];

/* Returns the exit status. */
int lifecycle_check_run(const char *wanted, struct lifecycle_progress *progress);

#endif
