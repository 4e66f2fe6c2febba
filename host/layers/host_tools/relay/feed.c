#include "host/layers/host_tools/relay/feed.h"

#include "runtime/execution/input_pipe.h"
#include "runtime/execution/input_source.h"

#include <errno.h>
#include <stdlib.h>

enum {
    /* Reports to a caller that reads none of them stop here. Output alone stops far earlier. */
    BACKLOG_BYTES_MAX = 1024 * 1024,
    /* Less progress is not reported until the tool has read all that there is. */
    REPORT_STEP_BYTES = INPUT_AHEAD_BYTES / 4,
};

struct feed {
    struct caller *caller;
    struct input_pipe pipe;
    struct buffer waiting; /* What the pipe had no room for, from `passed` on. */
    size_t passed;
    bool complete; /* The caller has sent the end. */
    uint64_t reported;
    uint64_t look_ms;
    uv_poll_t room;
    uv_timer_t timer;
    unsigned open_handles;
};

static void on_closed(uv_handle_t *handle)
{
    struct feed *const feed = handle->data;
    if (--feed->open_handles == 0) {
        free(feed);
    }
}

/* It must come before the descriptor is closed. */
static void stop_watching(struct feed *feed)
{
    if (!uv_is_closing((uv_handle_t *)&feed->room)) {
        uv_close((uv_handle_t *)&feed->room, on_closed);
    }
}

static void report(struct feed *feed, uint64_t consumed)
{
    char count[FRAME_COUNT_BYTES];
    frame_write_count(count, consumed);
    caller_send(feed->caller, FRAME_CONSUMED, (struct bytes){count, sizeof count});
    feed->reported = consumed;
    feed->look_ms = INPUT_LOOK_MS_MIN;
}

static void advance(struct feed *feed);

static void on_room(uv_poll_t *room, int status, int events)
{
    (void)status;
    (void)events;
    advance(room->data);
}

static void on_look(uv_timer_t *timer)
{
    struct feed *const feed = timer->data;
    feed->look_ms = size_min(2 * feed->look_ms, INPUT_LOOK_MS_MAX);
    advance(feed);
}

/* What has been passed on is dropped late, so that the rest is seldom moved. */
static void write_waiting(struct feed *feed)
{
    const struct bytes all = buffer_bytes(&feed->waiting);
    feed->passed += input_pipe_write(
        &feed->pipe, (struct bytes){all.data + feed->passed, all.length - feed->passed});
    if (feed->passed == all.length || feed->passed >= INPUT_AHEAD_BYTES) {
        buffer_drop(&feed->waiting, feed->passed);
        feed->passed = 0;
    }
}

static void advance(struct feed *feed)
{
    write_waiting(feed);
    const uint64_t consumed = input_pipe_consumed(&feed->pipe);
    const uint64_t step = consumed == feed->pipe.written ? 1 : REPORT_STEP_BYTES;
    if (consumed >= feed->reported + step && caller_backlog(feed->caller) < BACKLOG_BYTES_MAX) {
        report(feed, consumed);
    }
    if (feed->waiting.length > 0) {
        uv_poll_start(&feed->room, UV_WRITABLE, on_room);
    } else if (feed->complete) {
        stop_watching(feed);
        input_pipe_end(&feed->pipe);
    } else {
        uv_poll_stop(&feed->room);
    }
    if (!feed->complete && feed->reported < feed->pipe.written) {
        uv_timer_start(&feed->timer, on_look, feed->look_ms, 0);
    }
}

struct feed *feed_open(struct caller *caller, struct task_streams *streams)
{
    struct feed *const feed = memory_zeroed(sizeof *feed);
    const int error = input_pipe_open(&feed->pipe)
                          ? -uv_poll_init(uv_default_loop(), &feed->room, feed->pipe.write_end)
                          : errno;
    if (error != 0) {
        input_pipe_close(&feed->pipe);
        free(feed);
        errno = error;
        return NULL;
    }
    uv_timer_init(uv_default_loop(), &feed->timer);
    feed->caller = caller;
    feed->room.data = feed->timer.data = feed;
    feed->open_handles = 2;
    *streams = input_pipe_streams(&feed->pipe);
    report(feed, 0);
    return feed;
}

bool feed_take(struct feed *feed, struct bytes data)
{
    if (feed->complete || feed->waiting.length - feed->passed + data.length > INPUT_AHEAD_BYTES) {
        return false;
    }
    const size_t written = feed->waiting.length == 0 ? input_pipe_write(&feed->pipe, data) : 0;
    buffer_append(&feed->waiting, data.data + written, data.length - written);
    feed->complete = data.length == 0;
    advance(feed);
    return true;
}

void feed_close(struct feed *feed)
{
    report(feed, input_pipe_consumed(&feed->pipe));
    stop_watching(feed);
    uv_close((uv_handle_t *)&feed->timer, on_closed);
    input_pipe_close(&feed->pipe);
    buffer_free(&feed->waiting);
}
