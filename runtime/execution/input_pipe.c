#include "runtime/execution/input_pipe.h"

#include "runtime/base/io.h"
#include "runtime/execution/parking.h"
#include "runtime/system/system.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The pipe is widened once this much has gone through it. */
enum { FLOOD_BYTES = 1024 * 1024 };

bool input_pipe_open(struct input_pipe *pipe)
{
    int ends[2] = {-1, -1};
    const bool made = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0;
    *pipe = (struct input_pipe){
        .read_end = ends[0],
        .write_end = ends[1],
        .parked = made ? parking_put(&(struct descriptors){{ends[1]}, 1}) : -1,
    };
    if (pipe->parked < 0) {
        input_pipe_close(pipe);
    }
    return pipe->parked >= 0;
}

struct task_streams input_pipe_streams(const struct input_pipe *pipe)
{
    return (struct task_streams){.input = pipe->read_end, .output = -1, .retained = &pipe->parked};
}

size_t input_pipe_write(struct input_pipe *pipe, struct bytes data)
{
    const ssize_t count = data.length > 0 ? write(pipe->write_end, data.data, data.length) : 0;
    const size_t length = count > 0 ? (size_t)count : 0;
    if (pipe->written < FLOOD_BYTES && pipe->written + length >= FLOOD_BYTES) {
        system_widen_pipe(pipe->write_end);
    }
    pipe->written += length;
    return length;
}

uint64_t input_pipe_consumed(const struct input_pipe *pipe)
{
    int unread = 0;
    ioctl(pipe->read_end >= 0 ? pipe->read_end : pipe->write_end, FIONREAD, &unread);
    /* A task can open the pipe anew, and write to it too. */
    return pipe->written > (uint64_t)unread ? pipe->written - (uint64_t)unread : 0;
}

void input_pipe_end(struct input_pipe *pipe)
{
    struct descriptors copy = {0};
    if (pipe->write_end >= 0) {
        io_close(&pipe->write_end);
        parking_take(pipe->parked, &copy);
        wire_close_descriptors(&copy);
    }
}

void input_pipe_close(struct input_pipe *pipe)
{
    io_close(&pipe->read_end);
    io_close(&pipe->write_end);
    io_close(&pipe->parked);
}
