/* A poll that waits for more than output or an ending: for a text, a port or an answer to input. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_JOB_WAIT_H
#define HOST_LAYERS_PROJECT_TOOLS_JOB_WAIT_H

#include "host/core/tools/poll.h"
#include "host/layers/output/job_input.h"

extern const struct parameter parameter_wait_for_text;

/* At least one member is set. The wait ends at the first of a text and a port. */
struct job_goal {
    const char *text; /* It is copied. */
    uint16_t port;
    /* Input that was just sent. Without a text, the goal is the job's answer to it. */
    struct job_input *input;
};

/* Waits up to the poll's wait_ms for the goal or the job's ending, and then answers its call. */
void job_wait_start(const struct poll *poll, struct job_goal goal);

#endif
