/* Puts how work turned out into fields and words. */
#ifndef HOST_CORE_WORK_ENDING_H
#define HOST_CORE_WORK_ENDING_H

#include "host/core/work/work.h"

enum { STATUS_TIMED_OUT = 124, STATUS_OURS = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Starts the result of settled work: its refusal or its ending, without its output. */
struct result ending_result(const struct work *work);

/* The status that a shell would give for settled work. */
int ending_exit_status(const struct work *work);

#endif
