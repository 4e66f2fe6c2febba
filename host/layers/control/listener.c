/* The server's end of the control socket. A caller cannot slow the server: it has one request
 * answered at a time, each after a pause, and is not read from until it has taken the answer. */
#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/layers/control/control.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { CALLERS_MAX = 16, REQUEST_BYTES_MAX = 4096, PAUSE_MS = 20 };

struct caller {
    uv_pipe_t pipe;
    uv_timer_t pause;
    uv_write_t write;
    unsigned open_handles;
    char input[REQUEST_BYTES_MAX];
    size_t received;
    struct buffer output;
    TAILQ_ENTRY(caller) link;
};

static struct {
    uv_pipe_t pipe;
    bool is_open;
    TAILQ_HEAD(, caller) callers; /* The one that was heard from longest ago is first. */
    unsigned count;
} listener = {.callers = TAILQ_HEAD_INITIALIZER(listener.callers)};

static void on_closed(uv_handle_t *handle)
{
    struct caller *const caller = handle->data;
    if (--caller->open_handles == 0) {
        buffer_free(&caller->output);
        free(caller);
    }
}

static void drop(struct caller *caller)
{
    if (!uv_is_closing((uv_handle_t *)&caller->pipe)) {
        TAILQ_REMOVE(&listener.callers, caller, link);
        listener.count--;
        uv_close((uv_handle_t *)&caller->pipe, on_closed);
        uv_close((uv_handle_t *)&caller->pause, on_closed);
    }
}

static void proceed(struct caller *caller);

static void on_paused(uv_timer_t *timer)
{
    proceed(timer->data);
}

static void on_written(uv_write_t *write, int status)
{
    struct caller *const caller = CONTAINER_OF(write, struct caller, write);
    buffer_free(&caller->output);
    if (status != 0 || uv_timer_start(&caller->pause, on_paused, PAUSE_MS, 0) != 0) {
        drop(caller);
    }
}

static void answer(struct caller *caller, size_t length)
{
    json_t *const request = json_loadb(caller->input, length, 0, NULL);
    json_t *const reply = control_answer(request);
    value_append(&caller->output, reply);
    buffer_append_text(&caller->output, "\n");
    json_decref(reply);
    json_decref(request);
    caller->received -= length;
    memmove(caller->input, caller->input + length, caller->received);
    TAILQ_REMOVE(&listener.callers, caller, link);
    TAILQ_INSERT_TAIL(&listener.callers, caller, link);
    const uv_buf_t line = uv_buf_init(caller->output.data, (unsigned)caller->output.length);
    if (uv_write(&caller->write, (uv_stream_t *)&caller->pipe, &line, 1, on_written) != 0) {
        drop(caller);
    }
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    struct caller *const caller = handle->data;
    (void)suggested;
    *room = uv_buf_init(caller->input + caller->received,
                        (unsigned)(sizeof caller->input - caller->received));
}

/* A line that fills the input leaves no room, which libuv reports as an error. */
static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *room)
{
    struct caller *const caller = stream->data;
    (void)room;
    if (count < 0) {
        drop(caller);
        return;
    }
    caller->received += (size_t)count;
    proceed(caller);
}

static void proceed(struct caller *caller)
{
    const char *const end = memchr(caller->input, '\n', caller->received);
    if (end != NULL) {
        uv_read_stop((uv_stream_t *)&caller->pipe);
        answer(caller, (size_t)(end - caller->input) + 1);
    } else {
        uv_read_start((uv_stream_t *)&caller->pipe, on_allocate, on_read);
    }
}

static void on_connection(uv_stream_t *stream, int status)
{
    if (status != 0) {
        return;
    }
    if (listener.count == CALLERS_MAX) {
        drop(TAILQ_FIRST(&listener.callers));
    }
    struct caller *const caller = memory_zeroed(sizeof *caller);
    uv_pipe_init(uv_default_loop(), &caller->pipe, 0);
    uv_timer_init(uv_default_loop(), &caller->pause);
    caller->pipe.data = caller->pause.data = caller;
    caller->open_handles = 2;
    TAILQ_INSERT_TAIL(&listener.callers, caller, link);
    listener.count++;
    if (uv_accept(stream, (uv_stream_t *)&caller->pipe) == 0) {
        proceed(caller);
    } else {
        drop(caller);
    }
}

static void listen_for_callers(void)
{
    int descriptor =
        server_folder_open() ? server_folder_listen(server_folder(), CONTROL_SOCKET) : -1;
    int error = descriptor >= 0 ? 0 : -errno;
    if (error == 0) {
        uv_pipe_init(uv_default_loop(), &listener.pipe, 0);
        listener.is_open = true;
        error = uv_pipe_open(&listener.pipe, descriptor);
        descriptor = error == 0 ? -1 : descriptor;
    }
    error =
        error == 0 ? uv_listen((uv_stream_t *)&listener.pipe, CALLERS_MAX, on_connection) : error;
    io_close(&descriptor);
    if (error != 0) {
        log_warning("%s: cannot make the control socket: %s; `sonbal status` will not see this "
                    "server unless --state-dir names another folder",
                    server_folder(), strerror(-error));
    }
}

static void close_layer(void)
{
    while (!TAILQ_EMPTY(&listener.callers)) {
        drop(TAILQ_FIRST(&listener.callers));
    }
    if (listener.is_open) {
        listener.is_open = false;
        uv_close((uv_handle_t *)&listener.pipe, NULL);
    }
}

const struct layer control_layer = {
    .serve = control_note_start,
    .started = listen_for_callers,
    .close = close_layer,
};
