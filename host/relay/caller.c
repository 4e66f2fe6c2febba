#include "host/relay/caller.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A call of gh has two, and one past the limit on calls is still told why. */
    CONNECTIONS_MAX = 4 * RELAY_CALLS_MAX,
    FIRST_FRAME_MS = 10 * 1000,
    READ_BYTES = 16 * 1024,
    WAITING_BYTES_MAX = 64 * 1024 * 1024,
};

static const struct {
    enum frame_kind kind;
    size_t least_words;
    void (*serve)(struct caller *caller);
} services[] = {
    {FRAME_CALL, 3, serve_call},
    {FRAME_ERRANDS, 1, serve_errands},
    {FRAME_LIST, 0, serve_list},
    {FRAME_REQUEST, 2, serve_request},
};

static size_t waiting_bytes;

static void free_if_unused(struct caller *caller)
{
    if (caller->line == LINE_CLOSED && caller->phase != CALLER_SERVED) {
        caller->relay->connections--;
        LIST_REMOVE(caller, link);
        strings_free(&caller->words);
        buffer_free(&caller->received);
        free(caller);
    }
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct caller *const caller = timer->data;
    caller->line = LINE_CLOSED;
    free_if_unused(caller);
}

static void on_pipe_closed(uv_handle_t *pipe)
{
    struct caller *const caller = pipe->data;
    waiting_bytes -= caller->queued.length;
    buffer_free(&caller->queued);
    uv_close((uv_handle_t *)&caller->timer, on_timer_closed);
}

static void hang_up(struct caller *caller)
{
    if (caller_is_gone(caller)) {
        return;
    }
    caller->line = LINE_CLOSING;
    uv_close((uv_handle_t *)&caller->pipe, on_pipe_closed);
    if (caller->service != NULL && caller->service->on_hangup != NULL) {
        caller->service->on_hangup(caller->service);
    }
}

void callers_hang_up(struct relay *relay)
{
    struct caller *caller = NULL;
    LIST_FOREACH(caller, &relay->callers, link)
    {
        hang_up(caller);
    }
}

static void flush(struct caller *caller);

static void on_written(uv_write_t *write, int status)
{
    struct caller *const caller = CONTAINER_OF(write, struct caller, write);
    waiting_bytes -= caller->writing.length;
    buffer_free(&caller->writing);
    if (status != 0) {
        hang_up(caller);
    }
    flush(caller);
}

static void flush(struct caller *caller)
{
    if (caller_is_gone(caller) || caller->writing.length > 0) {
        return;
    }
    if (caller->queued.length == 0) {
        if (caller->phase == CALLER_FINISHED) {
            hang_up(caller);
        }
        return;
    }
    const uv_buf_t piece = {.base = caller->queued.data, .len = caller->queued.length};
    if (uv_write(&caller->write, (uv_stream_t *)&caller->pipe, &piece, 1, on_written) == 0) {
        caller->writing = caller->queued;
        caller->queued = (struct buffer){0};
    }
}

void caller_send(struct caller *caller, enum frame_kind kind, struct bytes payload)
{
    if (!caller_is_gone(caller)) {
        const size_t before = caller->queued.length;
        frame_append(&caller->queued, kind, payload);
        waiting_bytes += caller->queued.length - before;
        flush(caller);
    }
}

bool callers_have_room(size_t length)
{
    return waiting_bytes + length <= WAITING_BYTES_MAX;
}

void caller_say(struct caller *caller, const char *format, ...)
{
    struct buffer text = {0};
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append_text(&line, "sonbal: ");
    text_append_escaped(&line, buffer_bytes(&text), TEXT_ESCAPE_CONTROLS);
    buffer_append_text(&line, "\n");
    caller_send(caller, FRAME_ERROR, buffer_bytes(&line));
    buffer_free(&text);
    buffer_free(&line);
}

static void end_service(struct caller *caller)
{
    caller->relay->calls--;
    caller->service = NULL;
    caller->phase = CALLER_FINISHED;
    flush(caller);
    free_if_unused(caller);
}

void caller_finish(struct caller *caller, int status)
{
    caller_send(caller, FRAME_EXIT, (struct bytes){&(char){(char)status}, 1});
    end_service(caller);
}

int caller_detach(struct caller *caller)
{
    int descriptor = -1;
    uv_fileno((uv_handle_t *)&caller->pipe, &descriptor);
    descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    end_service(caller);
    if (descriptor >= 0 && fcntl(descriptor, F_SETFL, 0) != 0) {
        io_close(&descriptor);
    }
    return descriptor;
}

static void dispatch(struct caller *caller)
{
    const struct bytes frame = buffer_bytes(&caller->received);
    const size_t length = frame_length(frame.data);
    const size_t skipped = FRAME_HEAD_BYTES + sizeof FRAME_VERSION;
    const bool readable =
        length <= FRAME_BYTES_MAX && frame.length == FRAME_HEAD_BYTES + length &&
        frame.length >= skipped && strcmp(frame.data + FRAME_HEAD_BYTES, FRAME_VERSION) == 0 &&
        frame_words((struct bytes){frame.data + skipped, frame.length - skipped}, &caller->words);
    size_t index = 0;
    while (index < COUNT_OF(services) && (char)services[index].kind != frame.data[0]) {
        index++;
    }
    buffer_free(&caller->received);
    uv_timer_stop(&caller->timer);
    caller->phase = CALLER_SERVED;
    caller->relay->calls++;
    if (!readable || index == COUNT_OF(services) ||
        caller->words.count < services[index].least_words) {
        caller_say(caller, "the relay cannot read this request, and nothing ran; use the same "
                           "release of Sonbal on both ends");
        caller_finish(caller, STATUS_REFUSED);
    } else if (caller->relay->calls > RELAY_CALLS_MAX && services[index].kind != FRAME_ERRANDS) {
        caller_say(caller, "%d calls of host tools are under way, and nothing ran; let some end",
                   RELAY_CALLS_MAX);
        caller_finish(caller, STATUS_REFUSED);
    } else {
        services[index].serve(caller);
    }
}

static void lend_room(uv_handle_t *pipe, size_t suggested, uv_buf_t *room)
{
    struct caller *const caller = pipe->data;
    (void)suggested;
    *room = uv_buf_init(buffer_reserve(&caller->received, READ_BYTES), READ_BYTES);
}

/* After its first frame a caller has nothing to say, so reading only shows when it has gone. */
static void on_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *room)
{
    struct caller *const caller = pipe->data;
    (void)room;
    if (count < 0 || (count > 0 && caller->phase != CALLER_READING)) {
        hang_up(caller);
        return;
    }
    buffer_commit(&caller->received, (size_t)count);
    if (caller->received.length >= FRAME_HEAD_BYTES) {
        const size_t length = frame_length(caller->received.data);
        if (length > FRAME_BYTES_MAX || caller->received.length >= FRAME_HEAD_BYTES + length) {
            dispatch(caller);
        }
    }
}

static void on_silence(uv_timer_t *timer)
{
    hang_up(timer->data);
}

/* So few bytes fit a new socket, so nothing is held for this caller. */
static void turn_away(struct caller *caller)
{
    char *const line =
        text_format("sonbal: the relay has %d connections, and nothing ran; let some calls end\n",
                    CONNECTIONS_MAX);
    struct buffer frames = {0};
    frame_append(&frames, FRAME_ERROR, bytes_of_text(line));
    frame_append(&frames, FRAME_EXIT, (struct bytes){&(char){STATUS_REFUSED}, 1});
    uv_try_write((uv_stream_t *)&caller->pipe,
                 &(uv_buf_t){.base = frames.data, .len = frames.length}, 1);
    buffer_free(&frames);
    free(line);
    hang_up(caller);
}

void caller_accept(struct relay *relay, uv_stream_t *listener)
{
    struct caller *const caller = memory_zeroed(sizeof *caller);
    caller->relay = relay;
    LIST_INSERT_HEAD(&relay->callers, caller, link);
    uv_pipe_init(listener->loop, &caller->pipe, 0);
    uv_timer_init(listener->loop, &caller->timer);
    caller->pipe.data = caller;
    caller->timer.data = caller;
    uv_timer_start(&caller->timer, on_silence, FIRST_FRAME_MS, 0);
    relay->connections++;
    if (uv_accept(listener, (uv_stream_t *)&caller->pipe) != 0 ||
        uv_read_start((uv_stream_t *)&caller->pipe, lend_room, on_read) != 0) {
        hang_up(caller);
    } else if (relay->connections > CONNECTIONS_MAX) {
        turn_away(caller);
    }
}
