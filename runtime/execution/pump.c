#include "runtime/execution/pump.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { WATCH_STOP, WATCH_INPUT, WATCH_ROOM, WATCH_COUNT };

static void run(void *argument)
{
    struct pump *const pump = argument;
    struct input_source *const source = &pump->source;
    struct buffer piece = {0};
    int look_ms = INPUT_LOOK_MS_MIN;
    while (!source->ended) {
        input_source_consume(source, input_pipe_consumed(&pump->pipe));
        const bool writing = piece.length > 0;
        const bool reading = !writing && input_source_has_room(source);
        struct pollfd watched[WATCH_COUNT] = {
            [WATCH_STOP] = {pump->stop[0], POLLIN, 0},
            [WATCH_INPUT] = {reading ? STDIN_FILENO : -1, POLLIN, 0},
            [WATCH_ROOM] = {writing ? pump->pipe.write_end : -1, POLLOUT, 0},
        };
        const bool idle = poll(watched, WATCH_COUNT, reading || writing ? -1 : look_ms) == 0;
        look_ms = idle ? (int)size_min(2 * (size_t)look_ms, INPUT_LOOK_MS_MAX) : INPUT_LOOK_MS_MIN;
        if (watched[WATCH_STOP].revents != 0) {
            break;
        }
        if (watched[WATCH_INPUT].revents != 0 && !input_source_offer(source, &piece)) {
            pump->error = errno;
            uv_async_send(pump->on_failure);
            break;
        }
        buffer_drop(&piece, input_pipe_write(&pump->pipe, buffer_bytes(&piece)));
    }
    if (source->ended) {
        input_pipe_end(&pump->pipe);
    }
    buffer_free(&piece);
}

static void close_all(struct pump *pump)
{
    input_pipe_close(&pump->pipe);
    io_close(&pump->stop[0]);
    io_close(&pump->stop[1]);
}

bool pump_start(struct pump *pump, struct input_source source, uv_async_t *on_failure)
{
    *pump = (struct pump){.source = source, .on_failure = on_failure, .stop = {-1, -1}};
    const bool opened = input_pipe_open(&pump->pipe) && pipe2(pump->stop, O_CLOEXEC) == 0;
    pump->streams = input_pipe_streams(&pump->pipe);
    const int error = opened ? -uv_thread_create(&pump->thread, run, pump) : errno;
    if (error != 0) {
        close_all(pump);
        errno = error;
    }
    return error == 0;
}

int pump_stop(struct pump *pump)
{
    io_close(&pump->stop[1]);
    uv_thread_join(&pump->thread);
    input_source_consume(&pump->source, input_pipe_consumed(&pump->pipe));
    close_all(pump);
    return pump->error;
}
