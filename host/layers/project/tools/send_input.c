#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/project/tools/job_wait.h"

static const struct parameter text_parameter = {
    .name = "text",
    .description = "End each line with \\n.",
    .type = PARAMETER_DATA,
    .maximum = 8 * 1024 * 1024,
};

static const struct parameter close_parameter = {
    .name = "close",
    .description = "End the input after it.",
    .type = PARAMETER_BOOLEAN,
};

static const struct parameter wait_parameter = {
    .name = "wait_ms",
    .description = "The longest to wait for an answer.",
    .type = PARAMETER_INTEGER,
    .maximum = POLL_WAIT_MS_MAX,
    .fallback = 3000,
};

/* Returns false after answering the call. */
static bool check_input(struct call *call, const struct work *work, struct job_input *input)
{
    const char *const why_closed =
        work->settled   ? "this job has ended; read its ending with poll_process"
        : input == NULL ? "this job was started without keep_stdin; start it again with that"
        : !job_input_is_open(input)
            ? "this job's input was closed, by the job or with close; start it again to send more"
            : NULL;
    if (why_closed != NULL) {
        call_finish(call, result_error("input_closed", "%s", why_closed));
        return false;
    }
    if (job_input_queued(input) > 0 && call_has(call, &text_parameter)) {
        call_finish(call, result_error("input_not_read",
                                       "the job has not read its earlier input, so this was not "
                                       "sent; wait for it with poll_process, or end it"));
        return false;
    }
    return true;
}

static void handle(struct call *call)
{
    struct poll poll;
    struct result failure = {0};
    if (!call_passes_fence(call)) {
        return;
    }
    /* A poll would answer with the ending of an earlier server's job, which is no error. */
    if (job_find(call_text(call, &parameter_job_id), &failure) == NULL) {
        call_finish(call, failure);
        return;
    }
    if (!poll_read(call, &poll)) {
        return;
    }
    const struct work *const work = poll.job->work;
    struct job_input *const input = job_input_of(work);
    if (!check_input(call, work, input)) {
        return;
    }
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        poll.cursor.offsets[stream] = capture_end(&work->captures[stream], true);
    }
    poll.wait_ms = call_integer(call, &wait_parameter);
    job_input_send(input, call_data(call, &text_parameter), call_boolean(call, &close_parameter));
    job_wait_start(&poll, (struct job_goal){.text = call_text(call, &parameter_wait_for_text),
                                            .input = input});
}

const struct tool tool_send_input = {
    .name = "send_input",
    .title = "Send input to a job",
    .description = "Writes to a job that has keep_stdin, such as gdb or python -i, and returns "
                   "what it prints next, as poll_process does.",
    .effect = TOOL_RUNS_ANYTHING,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_job_id,
            &text_parameter,
            &close_parameter,
            &wait_parameter,
            &parameter_wait_for_text,
            &parameter_max_output_bytes,
            NULL,
        },
    .fields = fields_of_job_wait,
    .handle = handle,
};
