#include "host/core/tools/core_tools.h"

#include "host/core/tools/cursor.h"
#include "host/core/tools/launch.h"
#include "host/core/work/ending.h"
#include "host/core/work/job.h"

#include <stdlib.h>

static const struct parameter label_parameter = {
    .name = "label",
    .description = "A short name, by which a later chat can find the job in ping.",
    .maximum = 256,
};

/* The answer waits for the launch, so that a wrong cwd or a missing program is told at once. */
struct start {
    struct job_watcher watcher;
    struct pending pending;
    struct call *call;
    struct job *job;
};

static void answer(struct start *start)
{
    struct job *const job = start->job;
    const struct work *const work = job->work;
    struct result result = work->settled ? ending_result(work) : result_make("running");
    if (!work_was_refused(work)) {
        char *const cursor = cursor_format(&(struct cursor){.job = job->serial});
        result_set_text(&result, "job_id", job->id.text);
        result_set_text(&result, "cursor", cursor);
        result_say(&result, "%sjob_id: %s\ncursor: %s",
                   work->settled ? "" : "running: follow it with poll_process\n", job->id.text,
                   cursor);
        free(cursor);
    }
    work_describe(work, &result);
    job_unwatch(job, &start->watcher);
    call_finish(start->call, result);
    free(start);
}

static void on_event(struct job_watcher *watcher, enum job_event event)
{
    (void)event;
    answer(CONTAINER_OF(watcher, struct start, watcher));
}

/* Nobody will learn this job's id, so nobody could follow or end it. */
static void cancel(struct pending *pending)
{
    struct start *const start = CONTAINER_OF(pending, struct start, pending);
    work_cancel(start->job->work);
    answer(start);
}

void launch_job(struct call *call, struct work *work)
{
    struct start *const start = memory_allocate(sizeof *start);
    struct job *const job = job_create(work);
    *start = (struct start){{.on_event = on_event}, {cancel}, call, job};
    const char *const label = call_text(call, &label_parameter);
    job->work->label = label != NULL ? memory_copy_text(label) : NULL;
    job_watch(job, &start->watcher);
    call_defer(call, &start->pending);
    job_start(job, call_text(call, &parameter_workspace_token));
}

static void handle(struct call *call)
{
    launch_job(call, launch_create(call, &parameter_job_timeout));
}

static const struct field fields[] = {
    {"job_id", .type = FIELD_TEXT},
    {"cursor", .type = FIELD_TEXT},
    {"launch_stage", .type = FIELD_TEXT},
    {0},
};

const struct tool tool_start_process = {
    .name = "start_process",
    .title = "Start a job",
    .description =
        "Starts a long command (a build, test suite or server) as a job, and returns its job_id "
        "at once. Follow it with poll_process, and end it with cancel_process. Run it in the "
        "foreground, without &: a job ends, with all that it started, when its main process "
        "exits, at its timeout, or when the server stops.",
    .effect = TOOL_RUNS_ANYTHING,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_argv,
            &parameter_cwd,
            &parameter_resolution,
            &parameter_stdin,
            &parameter_job_timeout,
            &label_parameter,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
