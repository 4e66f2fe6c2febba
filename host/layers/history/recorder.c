#include "host/layers/history/recorder.h"

#include "host/base/config/helper_program.h"
#include "host/base/json/value.h"
#include "net/handle.h"
#include "runtime/base/io.h"
#include "runtime/execution/sweep.h"
#include "runtime/system/changes.h"
#include "runtime/system/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

enum { READ_BYTES = 4096, UNSENT_BYTES_MAX = 8 * 1024 * 1024, STOP_MS = 1000 };

struct connection {
    uv_poll_t poll;
    int events;
    int socket;
    int queue; /* From changes_open, or -1. */
    struct buffer input;
    struct buffer unsent;
    unsigned unanswered;
    bool is_quiet;
    const struct recorder_observer *observer;
};

static struct connection *current;

static void disconnect(void)
{
    struct connection *const connection = current;
    current = NULL;
    net_close_and_free((uv_handle_t *)&connection->poll, connection);
    io_close(&connection->socket);
    io_close(&connection->queue);
    buffer_free(&connection->input);
    buffer_free(&connection->unsent);
}

static void on_ready(uv_poll_t *handle, int status, int events);

static void flush(void)
{
    struct buffer *const unsent = &current->unsent;
    const ssize_t sent = unsent->length > 0 ? send(current->socket, unsent->data, unsent->length,
                                                   MSG_DONTWAIT | MSG_NOSIGNAL)
                                            : 0;
    if (sent > 0) {
        buffer_drop(unsent, (size_t)sent);
    }
    if (unsent->length > UNSENT_BYTES_MAX) {
        /* The recorder hangs. This makes it count as lost. */
        shutdown(current->socket, SHUT_RDWR);
    }
    const int events = UV_READABLE | (unsent->length > 0 ? UV_WRITABLE : 0);
    if (events != current->events) {
        current->events = events;
        uv_poll_start(&current->poll, events, on_ready);
    }
}

static void on_ready(uv_poll_t *handle, int status, int events)
{
    (void)handle;
    (void)events;
    const struct recorder_observer *const observer = current->observer;
    struct buffer *const input = &current->input;
    const ssize_t length =
        recv(current->socket, buffer_reserve(input, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (status < 0 || length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR)) {
        disconnect();
        observer->on_lost();
        return;
    }
    buffer_commit(input, length > 0 ? (size_t)length : 0);
    for (const char *end = NULL; (end = memchr(input->data, '\n', input->length)) != NULL;) {
        const size_t size = (size_t)(end - input->data) + 1;
        json_t *const message = json_loadb(input->data, size, 0, NULL);
        buffer_drop(input, size);
        current->is_quiet = json_is_true(json_object_get(message, "quiet"));
        if (json_is_true(json_object_get(message, "answer"))) {
            current->unanswered--;
            observer->on_answer(message);
        }
        json_decref(message);
    }
    flush();
}

static bool launch(int socket, int queue)
{
    static char *const environment[] = {NULL};
    char *const arguments[] = {helper_program_path("sonbal-recorder"), NULL};
    /* It gets none of the server's streams, whose readers wait for their end. */
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const struct spawn_spec spec = {
        .path = arguments[0],
        .arguments = arguments,
        .environment = environment,
        .descriptors = {socket, nothing, nothing, queue},
        .descriptor_count = queue >= 0 ? 4 : 3,
    };
    pid_t pid = -1;
    const bool started = nothing >= 0 && spawn(&spec, &pid) == SPAWN_STARTED;
    if (started) {
        sweep_spare(pid);
    }
    io_close(&nothing);
    free(arguments[0]);
    return started;
}

bool recorder_start(const struct recorder_observer *observer, json_t *project)
{
    int ends[2] = {-1, -1};
    int queue = changes_open();
    const bool started =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 && launch(ends[1], queue);
    io_close(&ends[1]);
    if (!started) {
        io_close(&ends[0]);
        io_close(&queue);
        json_decref(project);
        return false;
    }
    current = memory_allocate(sizeof *current);
    *current = (struct connection){.socket = ends[0], .queue = queue, .observer = observer};
    uv_poll_init(uv_default_loop(), &current->poll, current->socket);
    recorder_send(json_pack("{s:o,s:b}", "project", project, "has_queue", queue >= 0));
    return true;
}

bool recorder_is_running(void)
{
    return current != NULL;
}

bool recorder_is_quiet(void)
{
    if (current == NULL || !current->is_quiet || current->unanswered > 0 ||
        current->input.length > 0) {
        return false;
    }
    /* In this order: if the recorder has just emptied the queue, it has said so before. */
    struct pollfd ready[] = {{current->queue, POLLIN, 0}, {current->socket, POLLIN, 0}};
    return poll(ready, COUNT_OF(ready), 0) == 0;
}

void recorder_send(json_t *message)
{
    current->unanswered += json_is_true(json_object_get(message, "look"));
    value_append(&current->unsent, message);
    buffer_append_text(&current->unsent, "\n");
    json_decref(message);
    flush();
}

void recorder_stop(void)
{
    if (current == NULL) {
        return;
    }
    char ignored[READ_BYTES];
    const uint64_t deadline = io_now_ms() + STOP_MS;
    struct pollfd ready = {current->socket, POLLIN, 0};
    shutdown(current->socket, SHUT_WR);
    for (uint64_t now = io_now_ms(); now < deadline; now = io_now_ms()) {
        if (poll(&ready, 1, (int)(deadline - now)) > 0 &&
            recv(current->socket, ignored, sizeof ignored, MSG_DONTWAIT) <= 0) {
            break;
        }
    }
    disconnect();
}
