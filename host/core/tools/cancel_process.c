#include "host/core/tools/core_tools.h"

#include "host/core/tools/launch.h"
#include "host/core/tools/past_job.h"
#include "host/core/work/job.h"

static void handle(struct call *call)
{
    struct result result = {0};
    const struct job *const job = job_find(call_text(call, &parameter_job_id), &result);
    if (job == NULL) {
        past_job_answer(call, result);
        return;
    }
    if (job->work->settled) {
        result = result_make("already_terminal");
        result_say(&result, "already_terminal: the job has ended; poll_process shows how");
    } else {
        work_cancel(job->work);
        result = result_make("cancelling");
        result_note(&result, "cancelling: poll_process with wait_ms and wait_for exit shows when "
                             "the job is gone");
    }
    call_finish(call, result);
}

const struct tool tool_cancel_process = {
    .name = "cancel_process",
    .title = "Cancel a job",
    .description = "Ends a job and all that it started: SIGTERM, then SIGKILL after a second. Its "
                   "output stays readable with poll_process.",
    .effect = TOOL_DESTROYS,
    .parameters = (const struct parameter *const[]){&parameter_job_id, NULL},
    .handle = handle,
};
