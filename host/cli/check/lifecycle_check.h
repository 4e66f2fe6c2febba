/* Takes one connector through its whole life in the real server, with a core that runs nothing,
 * and prints a verdict on each step. It needs a process of its own, because the connector may crash
 * or hang. */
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

/* The run step lasts until the driver has passed DRIVER_RUNNING. */
enum driver_phase {
    DRIVER_AWAITED, /* The connector has yet to settle in. */
    DRIVER_DUE,     /* It has, and the process that watches is to start the driver. */
    DRIVER_RUNNING,
    DRIVER_ENDED,
    DRIVER_TIMED_OUT,
    DRIVER_NOT_STARTED,
    DRIVER_NONE,
};

/* In memory that is shared with the process that watches. */
struct lifecycle_progress {
    _Atomic enum lifecycle_step step;
    atomic_uint beats; /* It grows for as long as the loop turns during the run step. */
    atomic_uint replies;
    _Atomic enum driver_phase driver;
    int driver_status;          /* From waitpid, or errno if it did not start. */
    char connector_status[512]; /* The text of the connector's state, from DRIVER_DUE on. */
};

extern const char *const lifecycle_step_names[LIFECYCLE_OVER + 1];

/* Returns the exit status. */
int lifecycle_check_run(const char *wanted, struct lifecycle_progress *progress);

#endif
