#include "host/core/tools/core_tools.h"

#include "host/base/json/value.h"
#include "host/base/text/screen.h"
#include "host/core/tools/launch.h"
#include "host/core/tools/pacing.h"
#include "host/core/tools/past_job.h"
#include "host/core/tools/poll.h"
#include "host/core/work/ending.h"
#include "net/handle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uv.h>

/* One ending answers every wait at once, whether or not the client reads. */
enum { WAITS_MAX = 512, WAITED_BYTES_MAX = 16 * 1024 * 1024 };

/* How far before a page an escape sequence that reaches into it may have begun. */
enum { ESCAPE_BYTES = 256 };

static const struct parameter cursor_parameter = {
    .name = "cursor",
    .description = "The last next_cursor; the start of the output by default.",
    .maximum = HANDLE_BYTES_MAX,
};

static const struct parameter wait_parameter = {
    .name = "wait_ms",
    .description = "How long to wait for what wait_for names.",
    .type = PARAMETER_INTEGER,
    .maximum = POLL_WAIT_MS_MAX,
};

static const struct parameter wait_for_parameter = {
    .name = "wait_for",
    .description = "exit keeps waiting through new output.",
    .type = PARAMETER_CHOICE,
    .choices = (const char *const[]){[WAIT_FOR_OUTPUT] = "output", [WAIT_FOR_EXIT] = "exit", NULL},
};

static const struct parameter tail_parameter = {
    .name = "tail_bytes",
    .description = "Skip to this many of the latest bytes of each stream.",
    .type = PARAMETER_INTEGER,
    .maximum = INTEGER_MAX,
    .fallback = -1,
};

struct wait {
    struct poll poll;
    struct job_watcher watcher;
    struct pending pending;
    uv_timer_t timer;
};

/* A poll that is due, and waits for its turn to be answered. */
struct reply {
    struct poll poll;
    struct paced_answer paced;
    struct pending pending;
};

static unsigned waits;
static size_t waited_bytes;

static uint64_t end_of(const struct poll *poll, size_t stream)
{
    return capture_end(&poll->job->work->captures[stream], !poll->job->work->settled);
}

static bool has_output(const struct poll *poll)
{
    return poll->cursor.offsets[STREAM_OUTPUT] < end_of(poll, STREAM_OUTPUT) ||
           poll->cursor.offsets[STREAM_ERROR] < end_of(poll, STREAM_ERROR);
}

static bool is_due(const struct poll *poll)
{
    return poll->job->work->settled || (poll->wait_for == WAIT_FOR_OUTPUT && has_output(poll));
}

/* Appends what a terminal would have left of `raw`, which starts at `start` in the capture. */
static void render(const struct capture *capture, uint64_t start, struct bytes raw,
                   struct buffer *shown)
{
    struct screen screen = {0};
    struct buffer before = {0};
    struct buffer ignored = {0};
    capture_read(capture, start - size_min((size_t)start, ESCAPE_BYTES), start, ESCAPE_BYTES,
                 &before);
    escapes_strip(&screen.reader, buffer_bytes(&before), false, &ignored);
    struct capture text = {.head_limit = 2 * raw.length + ESCAPE_BYTES};
    screen_feed(&screen, raw, &text);
    screen_finish(&screen, &text);
    buffer_append(shown, text.head.data, text.head.length);
    capture_free(&text);
    buffer_free(&before);
    buffer_free(&ignored);
}

/* Turns a page of a shell line's output into what a terminal would have left. A progress bar leaves
 * little, so the page grows while that fits the limit. Returns how many bytes the page covers. */
static size_t render_page(const struct capture *capture, uint64_t start, uint64_t end, size_t limit,
                          struct buffer *page)
{
    size_t covered = 0;
    for (size_t wanted = page->length; wanted > 0; wanted *= 2) {
        struct buffer raw = {0};
        struct buffer shown = {0};
        capture_read(capture, start, end, wanted, &raw);
        render(capture, start, buffer_bytes(&raw), &shown);
        if (covered == 0 || (raw.length > covered && shown.length <= limit)) {
            covered = raw.length;
            buffer_cut(page, 0);
            buffer_append(page, shown.data, shown.length);
        } else {
            wanted = 0;
        }
        buffer_free(&raw);
        buffer_free(&shown);
    }
    return covered;
}

/* Adds the next part of a stream, and moves the cursor past it. */
static void describe_stream(struct poll *poll, size_t stream, struct result *result)
{
    const struct capture *const capture = &poll->job->work->captures[stream];
    const char *const name = stream_names[stream];
    const uint64_t from = poll->cursor.offsets[stream];
    const uint64_t end = end_of(poll, stream);
    uint64_t start =
        poll->tail_bytes < capture->total ? capture_latest(capture, poll->tail_bytes) : 0;
    start = start > end ? end : start;
    start = start < from ? from : start;
    struct buffer data = {0};
    start = capture_read(capture, start, end, poll->limit, &data);
    const size_t covered = poll->job->work->is_shell_line
                               ? render_page(capture, start, end, poll->limit, &data)
                               : data.length;
    poll->cursor.offsets[stream] = start + covered;

    json_t *const fields = value_of_bytes(buffer_bytes(&data));
    json_object_set_new(fields, "total_bytes", json_integer((json_int_t)capture->total));
    json_object_set_new(fields, "truncated", json_boolean(start > from));
    json_object_set_new(fields, "dropped_bytes", json_integer((json_int_t)(start - from)));
    result_set(result, name, fields);
    if (start > from) {
        result_say(result, "--- %" PRIu64 " bytes of %s left out here ---", start - from, name);
    }
    if (data.length > 0) {
        result_say(result, "--- %s (bytes %" PRIu64 " to %" PRIu64 " of %" PRIu64 ") ---", name,
                   start, start + covered, capture->total);
        result_show(result, buffer_bytes(&data));
    }
    buffer_free(&data);
}

static struct result build(const struct budget_draft *draft, size_t limit)
{
    /* Each attempt moves its own copy of the cursor. */
    struct poll attempt = *CONTAINER_OF(draft, const struct poll, draft);
    struct poll *const poll = &attempt;
    poll->limit = limit;
    const struct work *const work = poll->job->work;
    struct result result = work->settled ? ending_result(work) : result_make("running");
    if (!work->settled) {
        result_say(&result, "running");
    }
    if (poll->match != POLL_MATCH_NOT_ASKED) {
        result_set(&result, "matched", json_boolean(poll->match == POLL_MATCH_FOUND));
        result_say(&result, "matched: %s", poll->match == POLL_MATCH_FOUND ? "true" : "false");
    }
    if (poll->note != NULL) {
        result_note(&result, "%s", poll->note);
    }
    if (!work->settled && poll->wait_for == WAIT_FOR_EXIT && poll->wait_ms == 0) {
        result_note(&result, "Nothing was waited for: wait_for needs wait_ms.");
    }
    if (poll->cut_by_deadline && !is_due(poll) && poll->match != POLL_MATCH_FOUND) {
        result_note(&result, "The wait ended before wait_ms, because the connection's deadline for "
                             "this call was about to pass. The job goes on; poll again.");
    }
    launch_mention_leftovers(work, &result);
    work_describe(work, &result);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        describe_stream(poll, stream, &result);
    }
    const bool more = has_output(poll);
    if (more && work->output_id != NULL) {
        result_note(&result, "To search all of the output, give job_id to read_output.");
    }
    char *const cursor = cursor_format(&poll->cursor);
    result_set_text(&result, "next_cursor", cursor);
    result_set(&result, "more", json_boolean(more));
    result_say(&result, "--- next_cursor: %s%s ---", cursor,
               more ? " (more output is waiting; poll again with it)" : "");
    free(cursor);
    return result;
}

static void make_reply(struct paced_answer *paced)
{
    struct reply *const reply = CONTAINER_OF(paced, struct reply, paced);
    const struct poll *const poll = &reply->poll;
    const size_t budget = call_budget(poll->call);
    poll->job->was_read |= poll->job->work->settled && !poll->is_cancelled;
    call_finish(poll->call, budget_fit(budget, size_min(poll->limit, budget), &poll->draft));
    job_release(poll->job);
    free(reply);
}

static void cancel_reply(struct pending *pending)
{
    struct reply *const reply = CONTAINER_OF(pending, struct reply, pending);
    pacing_remove(&reply->paced);
    reply->poll.limit = 1;
    reply->poll.is_cancelled = true;
    make_reply(&reply->paced);
}

/* Polls take no slot, so hundreds of them can fall due at once. */
void poll_answer(const struct poll *poll)
{
    size_t bytes = 0;
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        const uint64_t unseen = end_of(poll, stream) - poll->cursor.offsets[stream];
        bytes += unseen < poll->limit ? (size_t)unseen : poll->limit;
    }
    struct reply *const reply = memory_allocate(sizeof *reply);
    *reply = (struct reply){.poll = *poll,
                            .paced = {.call = poll->call, .bytes = bytes, .make = make_reply},
                            .pending = {cancel_reply}};
    job_hold(poll->job);
    call_defer(poll->call, &reply->pending);
    pacing_add(&reply->paced);
}

static void end_wait(struct wait *wait)
{
    waits--;
    waited_bytes -= wait->poll.limit;
    job_unwatch(wait->poll.job, &wait->watcher);
    net_close_and_free((uv_handle_t *)&wait->timer, wait);
    poll_answer(&wait->poll);
}

static void on_event(struct job_watcher *watcher, enum job_event event)
{
    struct wait *const wait = CONTAINER_OF(watcher, struct wait, watcher);
    (void)event;
    if (is_due(&wait->poll)) {
        end_wait(wait);
    }
}

static void on_timeout(uv_timer_t *timer)
{
    end_wait(CONTAINER_OF(timer, struct wait, timer));
}

static void cancel(struct pending *pending)
{
    struct wait *const wait = CONTAINER_OF(pending, struct wait, pending);
    /* Nobody reads the answer, so it needs no output and no turn. */
    waited_bytes -= wait->poll.limit - 1;
    wait->poll.limit = 1;
    end_wait(wait);
}

static void start_wait(const struct poll *poll)
{
    struct wait *const wait = memory_allocate(sizeof *wait);
    *wait = (struct wait){.poll = *poll, .watcher.on_event = on_event, .pending = {cancel}};
    const uint64_t left = call_time_left_ms(poll->call);
    wait->poll.cut_by_deadline = left < poll->wait_ms;
    waits++;
    waited_bytes += poll->limit;
    job_watch(poll->job, &wait->watcher);
    uv_timer_init(uv_default_loop(), &wait->timer);
    uv_update_time(uv_default_loop());
    /* The loop's clock is cut to whole milliseconds, and the wait must not be. */
    uv_timer_start(&wait->timer, on_timeout, wait->poll.cut_by_deadline ? left : poll->wait_ms + 1,
                   0);
    call_defer(poll->call, &wait->pending);
}

static bool read_cursor(const char *text, struct poll *poll)
{
    poll->cursor.job = poll->job->serial;
    return text == NULL ||
           (cursor_parse(text, &poll->cursor) && poll->cursor.job == poll->job->serial &&
            poll->cursor.offsets[STREAM_OUTPUT] <= end_of(poll, STREAM_OUTPUT) &&
            poll->cursor.offsets[STREAM_ERROR] <= end_of(poll, STREAM_ERROR));
}

bool poll_read(struct call *call, struct poll *poll)
{
    struct result failure = {0};
    *poll = (struct poll){
        .draft = {build},
        .call = call,
        .job = job_find(call_text(call, &parameter_job_id), &failure),
        .tail_bytes = call_integer(call, &tail_parameter),
        .limit = (size_t)call_integer(call, &parameter_max_output_bytes),
        .wait_ms = call_integer(call, &wait_parameter),
        .wait_for = (enum wait_for)call_choice(call, &wait_for_parameter),
    };
    if (poll->job == NULL) {
        past_job_answer(call, failure);
        return false;
    }
    call->topic = poll->job->work->serial;
    if (!read_cursor(call_text(call, &cursor_parameter), poll)) {
        call_finish(call, result_error("invalid_cursor",
                                       "this cursor did not come from this job; copy its last "
                                       "next_cursor, or leave cursor out to read from the start"));
        return false;
    }
    return true;
}

void poll_serve(const struct poll *poll)
{
    if (poll->wait_ms == 0 || is_due(poll) || waits >= WAITS_MAX ||
        waited_bytes + poll->limit > WAITED_BYTES_MAX) {
        poll_answer(poll);
    } else {
        start_wait(poll);
    }
}

static void handle(struct call *call)
{
    struct poll poll;
    if (poll_read(call, &poll)) {
        poll_serve(&poll);
    }
}

static const struct field stream_fields[] = {
    {"dropped_bytes", .type = FIELD_INTEGER},
    {.members = fields_of_stream},
};

const struct field fields_of_poll[] = {
    {"stdout", .type = FIELD_OBJECT, .members = stream_fields},
    {"stderr", .type = FIELD_OBJECT, .members = stream_fields},
    {"next_cursor", .type = FIELD_TEXT},
    {"more", .type = FIELD_BOOLEAN},
    {.members = fields_of_ending},
};

const struct tool tool_poll_process = {
    .name = "poll_process",
    .title = "Follow a job",
    .description =
        "Returns a job's state (running, or how it ended) and its output after cursor. Pass each "
        "next_cursor to the next poll, and go on while it is running or more is true. Set wait_ms "
        "instead of polling often; for a build, add wait_for exit and tail_bytes. Polling consumes "
        "nothing. A job keeps the first 64 KiB and latest 1 MiB of each stream, and the 32 latest "
        "finished jobs are kept.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_job_id,
            &cursor_parameter,
            &wait_parameter,
            &wait_for_parameter,
            &tail_parameter,
            &parameter_max_output_bytes,
            NULL,
        },
    .fields = fields_of_poll,
    .handle = handle,
};
