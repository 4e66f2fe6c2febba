#include "host/layers/host_tools/relay/caller.h"

#include "host/layers/events/events.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/system/sockets.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    /* A call of gh has two, and one past the limit on calls is still told why. */
    CONNECTIONS_MAX = 4 * RELAY_CALLS_MAX,
    FIRST_FRAME_MS = 10 * 1000,
    LAST_INPUT_MS = 10 * 1000,
    /* A socket with room for several pieces of output seldom makes either end wait. */
    SOCKET_BYTES = 512 * 1024,
    READ_BYTES = 128 * 1024,
};

static const struct {
    enum frame_kind kind;
    size_t least_words;
    void (*serve)(struct caller *caller);
} services[] = {
    {FRAME_CALL, 3, serve_call},       {FRAME_GH_REQUESTS, 1, serve_gh_requests},
    {FRAME_LIST, 0, serve_list},       {FRAME_PUSH, 3, serve_push},
    {FRAME_REQUEST, 2, serve_request},
};

static void free_if_unused(struct caller *caller)
{
    if (caller->line == LINE_CLOSED && caller->phase != CALLER_SERVED) {
        caller->relay->connections--;
        LIST_REMOVE(caller, link);
        strings_free(&caller->words);
        strings_free(&caller->variables);
        buffer_free(&caller->variable_text);
        buffer_free(&caller->received);
        json_decref(caller->sender);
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

static void on_silence(uv_timer_t *timer)
{
    hang_up(timer->data);
}

static void flush(struct caller *caller);

static void on_written(uv_write_t *write, int status)
{
    struct caller *const caller = CONTAINER_OF(write, struct caller, write);
    buffer_free(&caller->writing);
    if (status != 0) {
        hang_up(caller);
    }
    flush(caller);
    if (caller_backlog(caller) == 0 && caller->service != NULL &&
        caller->service->on_drained != NULL) {
        caller->service->on_drained(caller->service);
    }
}

static void flush(struct caller *caller)
{
    if (caller_is_gone(caller) || caller->writing.length > 0) {
        return;
    }
    if (caller->queued.length == 0) {
        /* Input may still be on its way. A program that forwards the socket could drop the last
         * output if it failed to deliver that input, so such a caller gets time to hang up first.
         */
        if (caller->phase == CALLER_FINISHED && caller->has_input) {
            uv_timer_start(&caller->timer, on_silence, LAST_INPUT_MS, 0);
        } else if (caller->phase == CALLER_FINISHED) {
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

/* What the socket takes at once is not copied. */
static void send_frame(struct caller *caller, enum frame_kind kind, struct bytes payload)
{
    char head[FRAME_HEAD_BYTES];
    frame_write_head(head, kind, payload.length);
    const uv_buf_t parts[] = {{.base = head, .len = sizeof head},
                              {.base = (char *)payload.data, .len = payload.length}};
    const int count = caller_backlog(caller) == 0
                          ? uv_try_write((uv_stream_t *)&caller->pipe, parts, COUNT_OF(parts))
                          : 0;
    size_t sent = count > 0 ? (size_t)count : 0;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        const size_t skipped = size_min(sent, parts[index].len);
        buffer_append(&caller->queued, parts[index].base + skipped, parts[index].len - skipped);
        sent -= skipped;
    }
    flush(caller);
}

void caller_send(struct caller *caller, enum frame_kind kind, struct bytes payload)
{
    for (bool more = true; more && !caller_is_gone(caller); more = payload.length > 0) {
        const size_t size = size_min(payload.length, FRAME_BYTES_MAX);
        send_frame(caller, kind, (struct bytes){payload.data, size});
        payload = (struct bytes){payload.data + size, payload.length - size};
    }
}

size_t caller_backlog(const struct caller *caller)
{
    return caller->queued.length + caller->writing.length;
}

void caller_say(struct caller *caller, const char *format, ...)
{
    struct buffer text = {0};
    struct buffer line = {0};
    BUFFER_FORMAT_ARGUMENTS(&text, format);
    buffer_append_text(&line, "sonbal: ");
    text_append_escaped(&line, buffer_bytes(&text), TEXT_ESCAPE_CONTROLS);
    buffer_append_text(&line, "\n");
    caller_send(caller, FRAME_ERROR, buffer_bytes(&line));
    buffer_free(&text);
    buffer_free(&line);
}

void caller_record(const struct caller *caller, const char *event, json_t *fields)
{
    json_object_update(fields, caller->sender);
    events_record(event, caller->relay->root.path, fields);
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

static void begin_service(struct caller *caller)
{
    uv_timer_stop(&caller->timer);
    caller->phase = CALLER_SERVED;
    caller->relay->calls++;
}

static void refuse_unreadable(struct caller *caller)
{
    begin_service(caller);
    caller_say(caller, "the relay cannot read this request, and nothing ran; use the same "
                       "release of Sonbal on both ends");
    caller_finish(caller, STATUS_REFUSED);
}

static void dispatch(struct caller *caller, void (*serve)(struct caller *caller))
{
    begin_service(caller);
    if (caller->relay->calls > RELAY_CALLS_MAX && serve != serve_gh_requests &&
        serve != serve_push) {
        caller_say(caller, "%d calls of host tools are under way, and nothing ran; let some end",
                   RELAY_CALLS_MAX);
        caller_finish(caller, STATUS_REFUSED);
    } else {
        serve(caller);
    }
}

static void take_first(struct caller *caller, char kind, struct bytes payload)
{
    const size_t skipped = sizeof FRAME_VERSION;
    const bool readable =
        payload.length >= skipped && memcmp(payload.data, FRAME_VERSION, skipped) == 0 &&
        frame_words((struct bytes){payload.data + skipped, payload.length - skipped},
                    &caller->words);
    size_t index = 0;
    while (index < COUNT_OF(services) && (char)services[index].kind != kind) {
        index++;
    }
    if (!readable || index == COUNT_OF(services) || caller->is_helper != (kind == FRAME_PUSH) ||
        caller->words.count < services[index].least_words) {
        refuse_unreadable(caller);
    } else if (kind == FRAME_CALL) {
        caller->phase = CALLER_READING_VARIABLES;
    } else {
        dispatch(caller, services[index].serve);
    }
}

static void take_variables(struct caller *caller, char kind, struct bytes payload)
{
    struct buffer *const text = &caller->variable_text;
    if (kind == FRAME_VARIABLES && text->length + payload.length <= VARIABLES_BYTES_MAX) {
        buffer_append(text, payload.data, payload.length);
    } else if (kind == FRAME_BEGIN && payload.length == 1 &&
               frame_variables(buffer_bytes(text), &caller->variables)) {
        buffer_free(text);
        caller->has_input = payload.data[0] == 1;
        dispatch(caller, serve_call);
    } else {
        refuse_unreadable(caller);
    }
}

static void take_frame(struct caller *caller, char kind, struct bytes payload)
{
    switch (caller->phase) {
    case CALLER_READING:
        take_first(caller, kind, payload);
        break;
    case CALLER_READING_VARIABLES:
        take_variables(caller, kind, payload);
        break;
    case CALLER_SERVED:
        if (kind != FRAME_INPUT || caller->service == NULL || caller->service->on_input == NULL ||
            !caller->service->on_input(caller->service, payload)) {
            hang_up(caller);
        }
        break;
    case CALLER_FINISHED:
        break;
    }
}

static void lend_room(uv_handle_t *pipe, size_t suggested, uv_buf_t *room)
{
    struct caller *const caller = pipe->data;
    (void)suggested;
    *room = uv_buf_init(buffer_reserve(&caller->received, READ_BYTES), READ_BYTES);
}

/* Reading never pauses, so that the end of a caller always shows at once. */
static void on_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *room)
{
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): no caller is freed before its handles close. */
    struct caller *const caller = pipe->data;
    struct buffer *const received = &caller->received;
    size_t taken = 0;
    (void)room;
    if (count < 0) {
        hang_up(caller);
        return;
    }
    buffer_commit(received, (size_t)count);
    while (!caller_is_gone(caller) && received->length - taken >= FRAME_HEAD_BYTES) {
        const char *const head = received->data + taken;
        const struct bytes payload = {head + FRAME_HEAD_BYTES, frame_length(head)};
        if (payload.length > FRAME_BYTES_MAX) {
            take_frame(caller, '\0', bytes_of_text(""));
            taken = received->length;
        } else if (received->length - taken >= FRAME_HEAD_BYTES + payload.length) {
            take_frame(caller, head[0], payload);
            taken += FRAME_HEAD_BYTES + payload.length;
        } else {
            break;
        }
    }
    buffer_drop(received, taken);
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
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

static struct caller *create(struct relay *relay)
{
    struct caller *const caller = memory_zeroed(sizeof *caller);
    caller->relay = relay;
    LIST_INSERT_HEAD(&relay->callers, caller, link);
    uv_pipe_init(uv_default_loop(), &caller->pipe, 0);
    uv_timer_init(uv_default_loop(), &caller->timer);
    caller->pipe.data = caller;
    caller->timer.data = caller;
    relay->connections++;
    return caller;
}

/* It lasts as long as the helper, which has a timeout of its own. */
int caller_connect_helper(const struct caller *served)
{
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    struct caller *const caller = create(served->relay);
    caller->is_helper = true;
    caller->topic = served->topic;
    caller->sender = json_incref(served->sender);
    if (uv_pipe_open(&caller->pipe, ends[0]) != 0) {
        io_close(&ends[0]);
    }
    if (ends[0] < 0 || uv_read_start((uv_stream_t *)&caller->pipe, lend_room, on_read) != 0) {
        hang_up(caller);
    }
    return ends[1];
}

/* The kernel names the process, so one command cannot pass for another. */
static void identify(struct caller *caller)
{
    int socket = -1;
    uv_fileno((uv_handle_t *)&caller->pipe, &socket);
    const struct work *const work = sandbox_find_work(system_find_socket_peer(socket));
    if (work != NULL) {
        caller->topic = work->serial;
        caller->sender = events_sender(work);
    }
}

void caller_accept(struct relay *relay, uv_stream_t *listener)
{
    struct caller *const caller = create(relay);
    uv_timer_start(&caller->timer, on_silence, FIRST_FRAME_MS, 0);
    if (uv_accept(listener, (uv_stream_t *)&caller->pipe) != 0 ||
        uv_read_start((uv_stream_t *)&caller->pipe, lend_room, on_read) != 0) {
        hang_up(caller);
    } else if (relay->connections > CONNECTIONS_MAX) {
        turn_away(caller);
    } else {
        identify(caller);
        uv_send_buffer_size((uv_handle_t *)&caller->pipe, &(int){SOCKET_BYTES});
    }
}
