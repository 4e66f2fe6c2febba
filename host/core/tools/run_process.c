#include "host/core/tools/core_tools.h"

#include "host/base/json/value.h"
#include "host/base/text/screen.h"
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
    /* For a shell line: each stream as a terminal would have left it. */
    struct screen screens[STREAM_COUNT];
    struct capture shown[STREAM_COUNT];
};

/* Returns whether some of the stream was left out. */
static bool describe_stream(struct result *result, const struct run *run, size_t index,
                            size_t limit)
{
    const char *const name = stream_names[index];
    const struct capture *const raw = &run->work->captures[index];
    const struct capture *const capture = run->work->is_shell_line ? &run->shown[index] : raw;
    struct buffer head = {0};
    struct buffer tail = {0};
    const bool truncated = capture_split(capture, limit, &head, &tail);
    json_t *const stream = value_of_bytes(buffer_bytes(&head));
    json_object_set_new(stream, "total_bytes", json_integer((json_int_t)raw->total));
    json_object_set_new(stream, "truncated", json_boolean(truncated));
    result_set(result, name, stream);
    if (raw->total > 0) {
        result_say(result, "--- %s (%" PRIu64 " bytes) ---", name, raw->total);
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
    return truncated;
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
    bool is_cut = false;
    bool is_changed = false;
    for (size_t stream = 0; !work_was_refused(work) && stream < STREAM_COUNT; stream++) {
        is_cut = describe_stream(&result, run, stream, limit) || is_cut;
        is_changed = is_changed || run->screens[stream].has_changed;
    }
    if (work->output_id != NULL && (is_cut || is_changed)) {
        result_set_text(&result, "output_id", work->output_id);
        result_say(&result, "--- output_id: %s (read_output has the exact bytes) ---",
                   work->output_id);
    }
    if (work->output_id != NULL && is_cut) {
        result_note(&result, "Output was cut. Search or page all of it with read_output.");
    }
    return result;
}

static bool has_tail(const struct result *result, enum stream stream)
{
    return json_object_get(json_object_get(result->fields, stream_names[stream]), "tail") != NULL;
}

static void answer(struct run *run)
{
    struct call *const call = run->call;
    run->call = NULL;
    for (size_t stream = 0; run->work->is_shell_line && stream < STREAM_COUNT; stream++) {
        screen_finish(&run->screens[stream], &run->shown[stream]);
    }
    struct result result = budget_fit(call_budget(call), run->limit, &run->draft);
    /* Once the output has to be searched anyway, more of its two ends would only be noise. */
    if (call->is_brief && (has_tail(&result, STREAM_OUTPUT) || has_tail(&result, STREAM_ERROR))) {
        result_free(&result);
        result = budget_fit(call_budget(call) / 2, run->limit, &run->draft);
    }
    run->work->output_id_was_shown = json_object_get(result.fields, "output_id") != NULL;
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        capture_free(&run->shown[stream]);
    }
    call_finish(call, result);
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct run *const run = CONTAINER_OF(observer, struct run, observer);
    if (run->work->is_shell_line && run->call != NULL) {
        /* A layer may have lowered the limits. */
        run->shown[stream].head_limit = run->work->captures[stream].head_limit;
        run->shown[stream].tail_limit = run->work->captures[stream].tail_limit;
        screen_feed(&run->screens[stream], data, &run->shown[stream]);
    }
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
        .observer = {.on_output = on_output, .on_settled = on_settled},
        .pending = {cancel},
        .draft = {build},
        .call = call,
        .work = work,
        .limit = limit,
    };
    uv_timer_init(uv_default_loop(), &run->last_chance);
    keep_deadline(run);
    call->topic = work->serial;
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
