#include "host/layers/project/tools/job_wait.h"

#include "host/layers/output/text_watch.h"
#include "host/layers/sandbox/port_watch.h"
#include "net/handle.h"
#include "runtime/base/io.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <uv.h>

enum {
    WAITS_MAX = 64,
    /* Nothing signals that a pipe was read or a port was opened, so the wait looks this often. */
    TICK_MS = 10,
    /* How long past wait_ms the first look at a port, or at output on the disk, may take. */
    FIRST_LOOK_MS = 2000,
    /* An answer to input is complete after a silence. That is short after what looks like a prompt,
     * and long if a program that prompts has not done so yet. */
    QUIET_AFTER_PROMPT_MS = 100,
    QUIET_MS = 500,
    QUIET_BEFORE_PROMPT_MS = 2000,
    /* A job is reported to read nothing after the first of these if the pipe is full or the wait is
     * over, and otherwise after the second. */
    UNREAD_MS_MIN = 1000,
    UNREAD_MS_MAX = 5000,
};

const struct parameter parameter_wait_for_text = {
    .name = "wait_for_text",
    .description = "Wait until the job prints this exact text.",
    .maximum = 4096,
};

/* How a job is getting on with input. */
struct exchange_state {
    uint64_t unread;
    uint64_t printed;
    uint64_t active_ms;                   /* When it last read or printed. */
    uint64_t answer_starts[STREAM_COUNT]; /* What it printed before it read is no answer. */
    bool was_prompting;
    bool was_starting;
};

struct job_wait {
    struct poll poll;
    struct text_watch *text;
    struct port_watch *port;
    struct job_input *input;
    struct exchange_state exchange;
    uint64_t end_ms;
    uint64_t latest_end_ms;
    struct job_watcher watcher;
    bool is_watching;
    struct pending pending;
    uv_timer_t timer;
};

static unsigned waits;

static void stop_watching(struct job_wait *wait)
{
    if (wait->is_watching) {
        job_unwatch(wait->poll.job, &wait->watcher);
    }
    wait->is_watching = false;
}

/* Answers with `failure`, or if that is NULL, as a poll. */
static void finish(struct job_wait *wait, const struct result *failure)
{
    waits--;
    stop_watching(wait);
    if (wait->text != NULL) {
        text_watch_free(wait->text);
    }
    if (wait->port != NULL) {
        port_watch_free(wait->port);
    }
    net_close_and_free((uv_handle_t *)&wait->timer, wait);
    if (failure != NULL) {
        call_finish(wait->poll.call, *failure);
    } else {
        poll_answer(&wait->poll);
    }
    job_release(wait->poll.job);
}

/* Whether a stream has grown past its offset, and stops in the middle of a line. */
static bool shows_prompt(const struct work *work, const uint64_t offsets[STREAM_COUNT])
{
    bool found = false;
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        const struct capture *const capture = &work->captures[stream];
        struct buffer last = {0};
        if (capture->total > offsets[stream]) {
            capture_read(capture, capture->total - 1, capture->total, 1, &last);
            found = found || buffer_text(&last)[0] != '\n';
        }
        buffer_free(&last);
    }
    return found;
}

static uint64_t total_printed(const struct work *work)
{
    return work->captures[STREAM_OUTPUT].total + work->captures[STREAM_ERROR].total;
}

/* Brings the exchange up to date, and returns whether the job has read the input and answered. */
static bool has_answered(struct job_wait *wait, uint64_t now)
{
    struct exchange_state *const exchange = &wait->exchange;
    const struct work *const work = wait->poll.job->work;
    const uint64_t unread = job_input_unread(wait->input);
    if (unread != exchange->unread || total_printed(work) != exchange->printed) {
        exchange->active_ms = now;
    }
    exchange->unread = unread;
    exchange->printed = total_printed(work);
    for (size_t stream = 0; unread > 0 && stream < STREAM_COUNT; stream++) {
        exchange->answer_starts[stream] = work->captures[stream].total;
    }
    const bool prompts = shows_prompt(work, exchange->answer_starts);
    const uint64_t quiet_ms = prompts && !exchange->was_starting    ? QUIET_AFTER_PROMPT_MS
                              : !prompts && exchange->was_prompting ? QUIET_BEFORE_PROMPT_MS
                                                                    : QUIET_MS;
    return exchange->printed >
               exchange->answer_starts[STREAM_OUTPUT] + exchange->answer_starts[STREAM_ERROR] &&
           now - exchange->active_ms >= quiet_ms;
}

static bool reads_nothing(const struct job_wait *wait, uint64_t now)
{
    const bool is_urgent = now >= wait->end_ms || job_input_queued(wait->input) > 0;
    return wait->exchange.unread > 0 &&
           now - wait->exchange.active_ms >= (is_urgent ? UNREAD_MS_MIN : UNREAD_MS_MAX);
}

static void look(struct job_wait *wait)
{
    const uint64_t now = io_now_ms();
    const bool has_ended = wait->poll.job->work->settled;
    const enum text_watch_state text =
        wait->text != NULL ? text_watch_look(wait->text) : TEXT_WATCH_ABSENT;
    const enum port_watch_state port =
        wait->port != NULL ? port_watch_look(wait->port) : PORT_WATCH_CLOSED;
    const bool answered = wait->input != NULL && has_answered(wait, now) && wait->text == NULL;
    const bool is_unsure = text == TEXT_WATCH_READING || port == PORT_WATCH_UNKNOWN;
    if (text == TEXT_WATCH_FOUND || port == PORT_WATCH_LISTENING) {
        wait->poll.match = POLL_MATCH_FOUND;
        finish(wait, NULL);
    } else if (wait->input != NULL && !has_ended && reads_nothing(wait, now)) {
        const struct result failure = result_error(
            "input_not_read",
            "the job is not reading its input, and %" PRIu64 " bytes wait for it, so do not send "
            "them again; follow it with poll_process. If it insists on a terminal, start it as: "
            "script -qec 'COMMAND' /dev/null",
            wait->exchange.unread);
        finish(wait, &failure);
    } else if (answered || now >= wait->latest_end_ms ||
               (!is_unsure && (has_ended || now >= wait->end_ms))) {
        if (wait->exchange.unread > 0 && !has_ended) {
            wait->poll.note = "The job has yet to read this input; do not send it again.";
        } else if (port == PORT_WATCH_TAKEN) {
            wait->poll.note =
                "That port has a listener, but it was not found among this job's processes. Read "
                "the job's output: it may have failed, or chosen another port.";
        }
        wait->poll.cut_by_deadline = wait->poll.cut_by_deadline && !answered;
        finish(wait, NULL);
    }
}

static void on_event(struct job_watcher *watcher, enum job_event event)
{
    struct job_wait *const wait = CONTAINER_OF(watcher, struct job_wait, watcher);
    if (event == JOB_SETTLED) {
        stop_watching(wait);
    }
    look(wait);
}

static void on_tick(uv_timer_t *timer)
{
    look(CONTAINER_OF(timer, struct job_wait, timer));
}

static void cancel(struct pending *pending)
{
    struct job_wait *const wait = CONTAINER_OF(pending, struct job_wait, pending);
    wait->poll.limit = 1;
    wait->poll.is_cancelled = true;
    finish(wait, NULL);
}

static void set_times(struct job_wait *wait)
{
    const uint64_t now = io_now_ms();
    const uint64_t left = call_time_left_ms(wait->poll.call);
    const uint64_t longest = wait->poll.wait_ms + FIRST_LOOK_MS;
    wait->poll.cut_by_deadline = left < wait->poll.wait_ms;
    wait->end_ms = now + wait->poll.wait_ms + (wait->poll.wait_ms > 0);
    wait->latest_end_ms = now + (left < longest ? left : longest);
    wait->exchange.active_ms = now;
}

void job_wait_start(const struct poll *poll, struct job_goal goal)
{
    const struct work *const work = poll->job->work;
    struct job_wait *const wait = memory_zeroed(sizeof *wait);
    wait->poll = *poll;
    wait->poll.wait_for = WAIT_FOR_GOAL;
    wait->poll.match =
        goal.text != NULL || goal.port > 0 ? POLL_MATCH_MISSED : POLL_MATCH_NOT_ASKED;
    if (waits++ >= WAITS_MAX) {
        wait->poll.wait_ms = 0;
        wait->poll.note = "Too many calls are waiting, so this one did not; poll again.";
    }
    set_times(wait);
    wait->text =
        goal.text != NULL ? text_watch_create(work, goal.text, poll->cursor.offsets) : NULL;
    wait->input = goal.input;
    wait->exchange.was_prompting = shows_prompt(work, (const uint64_t[STREAM_COUNT]){0});
    wait->exchange.was_starting = total_printed(work) == 0;
    memcpy(wait->exchange.answer_starts, poll->cursor.offsets, sizeof poll->cursor.offsets);
    wait->watcher.on_event = on_event;
    wait->pending.cancel = cancel;
    wait->is_watching = !work->settled;
    if (wait->is_watching) {
        job_watch(poll->job, &wait->watcher);
    }
    job_hold(poll->job);
    uv_timer_init(uv_default_loop(), &wait->timer);
    uv_timer_start(&wait->timer, on_tick, TICK_MS, TICK_MS);
    call_defer(poll->call, &wait->pending);
    if (goal.port > 0 && work->state == WORK_RUNNING && work->sandboxed &&
        (wait->port = port_watch_create(work, goal.port)) == NULL) {
        const struct result failure = result_error(
            "execution_failed",
            "cannot see the sandbox's ports: %s; try again, or use wait_for_text", strerror(errno));
        finish(wait, &failure);
    } else {
        look(wait);
    }
}
