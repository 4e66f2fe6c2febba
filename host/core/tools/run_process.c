#include "host/core/tools/core_tools.h"

#include "host/base/json/value.h"
#include "host/core/tools/launch.h"
#include "host/core/work/ending.h"
#include "net/handle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uv.h>

/* The keeper sends SIGKILL a second after SIGTERM, so a tree can take this long to end. */
enum { TREE_END_MS = 1100 };

struct run {
    struct work_observer observer;
    struct pending pending;
    struct budget_draft draft;
    struct call *call; /* NULL once it is answered. */
    struct work *work;
    size_t limit;                 /* The most bytes to return of each stream. */
    uint64_t deadline_timeout_ms; /* The timeout that the call's deadline imposed, or 0. */
    uv_timer_t last_chance;       /* Fires when an answer can only just meet the deadline. */
};

static void describe_stream(struct result *result, const char *name, const struct capture *capture,
                            size_t limit)
{
    struct buffer head = {0};
    struct buffer tail = {0};
    const bool truncated = capture_split(capture, limit, &head, &tail);
    json_t *const stream = value_of_bytes(buffer_bytes(&head));
    json_object_set_new(stream, "total_bytes", json_integer((json_int_t)capture->total));
    json_object_set_new(stream, "truncated", json_boolean(truncated));
    result_set(result, name, stream);
    if (capture->total > 0) {
        result_say(result, "--- %s (%" PRIu64 " bytes) ---", name, capture->total);
        result_show(result, buffer_bytes(&head));
    }
    if (truncated) {
        json_object_set_new(stream, "tail", value_of_bytes(buffer_bytes(&tail)));
        result_say(result, "--- %" PRIu64 " bytes of %s left out here ---",
                   capture->total - head.length - tail.length, name);
        result_show(result, buffer_bytes(&tail));
    }
    buffer_free(&head);
    buffer_free(&tail);
}

static struct result describe_ending(const struct run *run)
{
    const struct work *const work = run->work;
    struct result result = work->settled ? ending_result(work) : result_make("timed_out");
    if (!work->settled) {
        result_say(&result, "timed_out");
        result_note(&result, "The connection's deadline for this call was about to pass, so the "
                             "command is being ended, and this is its output so far.");
    } else if (work->ending.kind != ENDING_TIMED_OUT) {
        return result;
    } else if (run->deadline_timeout_ms == work->options.timeout_ms) {
        result_note(&result, "The command was ended before timeout_ms, because the connection's "
                             "deadline for this call was about to pass.");
    }
    result_note(&result, "For work that takes longer, use start_process and poll_process.");
    return result;
}

static struct result build(const struct budget_draft *draft, size_t limit)
{
    const struct run *const run = CONTAINER_OF(draft, const struct run, draft);
    const struct work *const work = run->work;
    struct result result = describe_ending(run);
    launch_mention_leftovers(work, &result);
    work_describe(work, &result);
    for (size_t stream = 0; !work_was_refused(work) && stream < STREAM_COUNT; stream++) {
        describe_stream(&result, stream_names[stream], &work->captures[stream], limit);
    }
    return result;
}

static void answer(struct run *run)
{
    struct call *const call = run->call;
    run->call = NULL;
    call_finish(call, budget_fit(call_budget(call), run->limit, &run->draft));
}

static void on_settled(struct work_observer *observer)
{
    struct run *const run = CONTAINER_OF(observer, struct run, observer);
    if (run->call != NULL) {
        answer(run);
    }
    work_release(run->work);
    net_close_and_free((uv_handle_t *)&run->last_chance, run);
}

/* The command started late or is slow to die. An answer that waited for it would be lost. */
static void on_last_chance(uv_timer_t *timer)
{
    struct run *const run = CONTAINER_OF(timer, struct run, last_chance);
    work_cancel(run->work);
    answer(run);
}

static void cancel(struct pending *pending)
{
    work_cancel(CONTAINER_OF(pending, struct run, pending)->work);
}

/* Lowers the timeout so that the tree is gone in time. A short deadline is still mostly the
 * command's to use, and on_last_chance covers a tree that then outlasts it. */
static void keep_deadline(struct run *run)
{
    const uint64_t left = call_time_left_ms(run->call);
    if (left == UINT64_MAX) {
        return;
    }
    const uint64_t timeout = 1 + left - (left / 3 < TREE_END_MS ? left / 3 : TREE_END_MS);
    if (timeout < run->work->options.timeout_ms) {
        run->work->options.timeout_ms = run->deadline_timeout_ms = timeout;
    }
    uv_update_time(uv_default_loop());
    uv_timer_start(&run->last_chance, on_last_chance, left, 0);
}

void launch_run(struct call *call, struct work *work)
{
    const size_t limit = (size_t)call_integer(call, &parameter_max_output_bytes);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        work->captures[stream].head_limit = limit - limit / 2;
        work->captures[stream].tail_limit = limit / 2;
    }
    struct run *const run = memory_allocate(sizeof *run);
    *run = (struct run){
        .observer.on_settled = on_settled,
        .pending = {cancel},
        .draft = {build},
        .call = call,
        .work = work,
        .limit = limit,
    };
    uv_timer_init(uv_default_loop(), &run->last_chance);
    keep_deadline(run);
    call_defer(call, &run->pending);
    work_start(work, call_text(call, &parameter_workspace_token), &run->observer);
}

static void handle(struct call *call)
{
    launch_run(call, launch_create(call, &parameter_run_timeout));
}

const struct tool tool_run_process = {
    .name = "run_process",
    .title = "Run a command",
    .description =
        "Runs a short command in the workspace, waits, and returns how it ended (exited, signaled, "
        "timed_out, cancelled or launch_failed) with its output. Long output keeps its start and "
        "its end. There is no terminal, and whatever the command leaves running is ended. For "
        "builds, servers and watchers use start_process.",
    .effect = TOOL_RUNS_ANYTHING,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_argv,
            &parameter_cwd,
            &parameter_resolution,
            &parameter_stdin,
            &parameter_run_timeout,
            &parameter_max_output_bytes,
            NULL,
        },
    .fields = fields_of_run,
    .handle = handle,
};
