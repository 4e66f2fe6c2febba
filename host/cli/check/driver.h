/* The author's program that sends traffic to a connector while it is checked. */
#ifndef HOST_CLI_CHECK_DRIVER_H
#define HOST_CLI_CHECK_DRIVER_H

#include "host/cli/check/lifecycle_check.h"
#include "host/cli/doctor/diagnosis.h"

/* The path of `program`, which the caller frees; or NULL after logging. Blocks. */
char *driver_locate(const char *program);

/* Runs the driver under a new child process, which ends all that the driver leaves and records its
 * outcome in `progress`. The caller has blocked every signal, and reaps that child. */
void driver_start(const char *path, struct lifecycle_progress *progress);

/* Prints the verdict on a driver that was started. */
void driver_judge(struct diagnosis *diagnosis, const struct lifecycle_progress *progress);

#endif
