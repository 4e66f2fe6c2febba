/* The kernel refuses with an error number alone. These notes tell a model which difference between
 * the sandbox and the host a failed command met, and what would help. */
#ifndef HOST_LAYERS_SANDBOX_HINTS_H
#define HOST_LAYERS_SANDBOX_HINTS_H

#include "host/core/work/work.h"

struct proxy_command;
struct root_sandbox;

/* For work whose output is only passed on: keeps as much of it as hints_gather looks at. */
void hints_prepare(struct work *work);

struct hints_request {
    struct work *work; /* Sandboxed, and with an ending. */
    struct root_sandbox *sandbox;
    const struct proxy_command *traffic;
    struct strings *notes;
};

/* For an attachment's `examine`. Adds to the notes if the work is a command that failed, and then
 * calls work_examined, now or after a bounded wait. */
void hints_gather(const struct hints_request *request);

#endif
