#include "host/layers/output/job_input.h"

#include "net/handle.h"
#include "runtime/base/io.h"
#include "runtime/execution/input_pipe.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <uv.h>

struct job_input {
    struct attachment attachment;
    struct task_streams streams;
    struct input_pipe pipe;
    uv_poll_t *room; /* NULL once the input has ended. */
    struct buffer queue;
    size_t written; /* How much of the queue is in the pipe. */
    bool is_closing;
};

static void stop_writing(struct job_input *input)
{
    if (input->room != NULL) {
        net_close_and_free((uv_handle_t *)input->room, input->room);
        input->room = NULL;
    }
    buffer_free(&input->queue);
    input->written = 0;
}

static void end(struct job_input *input)
{
    stop_writing(input);
    input_pipe_end(&input->pipe);
}

static void on_room(uv_poll_t *room, int status, int events);

static void write_queue(struct job_input *input)
{
    input->written +=
        input_pipe_write(&input->pipe, (struct bytes){buffer_text(&input->queue) + input->written,
                                                      job_input_queued(input)});
    if (job_input_queued(input) > 0) {
        uv_poll_start(input->room, UV_WRITABLE, on_room);
    } else if (input->is_closing) {
        end(input);
    } else {
        uv_poll_stop(input->room);
        buffer_free(&input->queue);
        input->written = 0;
    }
}

/* An error on a pipe's write end means that it has no reader any more. */
static void on_room(uv_poll_t *room, int status, int events)
{
    (void)events;
    if (status < 0) {
        end(room->data);
    } else {
        write_queue(room->data);
    }
}

static void on_gone(struct attachment *attachment)
{
    struct job_input *const input = CONTAINER_OF(attachment, struct job_input, attachment);
    stop_writing(input);
    input_pipe_close(&input->pipe);
}

bool job_input_attach(struct work *work)
{
    struct job_input *const input = memory_zeroed(sizeof *input);
    input->room = memory_allocate(sizeof *input->room);
    const int error = input_pipe_open(&input->pipe)
                          ? -uv_poll_init(uv_default_loop(), input->room, input->pipe.write_end)
                          : errno;
    if (error != 0) {
        input_pipe_close(&input->pipe);
        free(input->room);
        free(input);
        errno = error;
        return false;
    }
    input->room->data = input;
    input->attachment.on_gone = on_gone;
    input->streams = input_pipe_streams(&input->pipe);
    work->streams = &input->streams;
    work_attach(work, &input->attachment);
    job_input_send(input, buffer_bytes(&work->input), false);
    buffer_free(&work->input);
    return true;
}

struct job_input *job_input_of(const struct work *work)
{
    struct attachment *attachment = work->attachments;
    while (attachment != NULL && attachment->on_gone != on_gone) {
        attachment = attachment->next;
    }
    return attachment != NULL ? CONTAINER_OF(attachment, struct job_input, attachment) : NULL;
}

bool job_input_is_open(struct job_input *input)
{
    /* The job has its own read end by now. Without this one, the pipe shows if it closes that. */
    io_close(&input->pipe.read_end);
    struct pollfd state = {input->pipe.write_end, POLLOUT, 0};
    if (input->room != NULL && poll(&state, 1, 0) > 0 && (state.revents & POLLERR) != 0) {
        end(input);
    }
    return input->room != NULL && !input->is_closing;
}

void job_input_send(struct job_input *input, struct bytes text, bool close)
{
    buffer_append(&input->queue, text.data, text.length);
    input->is_closing = close;
    write_queue(input);
}

size_t job_input_queued(const struct job_input *input)
{
    return input->queue.length - input->written;
}

uint64_t job_input_unread(const struct job_input *input)
{
    return input->room == NULL
               ? 0
               : job_input_queued(input) + input->pipe.written - input_pipe_consumed(&input->pipe);
}
