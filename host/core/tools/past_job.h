/* Answers for a job that this server no longer has, or never had, from what a layer recorded. */
#ifndef HOST_CORE_TOOLS_PAST_JOB_H
#define HOST_CORE_TOOLS_PAST_JOB_H

#include "host/core/tools/tool.h"

/* Ends a call for whose job_id job_find gave `failure`, which this takes. The answer has the job's
 * ending if that is on record, and is otherwise `failure`. */
void past_job_answer(struct call *call, struct result failure);

#endif
