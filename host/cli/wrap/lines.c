#include "host/cli/wrap/lines.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

enum { READ_BYTES = 64 * 1024 };

struct end {
    int descriptor; /* -1 once it is finished with. */
    /* A regular file or /dev/null cannot be polled, and is always ready. */
    union {
        uv_handle_t any;
        uv_poll_t poll;
        uv_idle_t idle;
    } handle;
    struct buffer data;
};

struct lines {
    struct lines_observer *observer;
    struct end input;
    struct end output;
    size_t sent; /* Of the output's data. */
    enum lines_flow flow;
    unsigned open_handles;
};

static void serve(uv_handle_t *handle);

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)status; /* The read or write meets the same error. */
    (void)events;
    serve((uv_handle_t *)poll);
}

static void on_idle(uv_idle_t *idle)
{
    serve((uv_handle_t *)idle);
}

static void watch(struct end *end, int events)
{
    if (end->descriptor < 0) {
        return;
    }
    if (uv_handle_get_type(&end->handle.any) == UV_POLL) {
        uv_poll_start(&end->handle.poll, events, on_poll);
    } else if ((events & (UV_READABLE | UV_WRITABLE)) != 0) {
        uv_idle_start(&end->handle.idle, on_idle);
    } else {
        uv_idle_stop(&end->handle.idle);
    }
}

static void finish(struct end *end)
{
    watch(end, 0);
    io_close(&end->descriptor);
    buffer_free(&end->data);
}

static void end_input(struct lines *lines, bool overflowed)
{
    struct buffer rest = lines->input.data;
    lines->input.data = (struct buffer){0};
    finish(&lines->input);
    lines->observer->on_end(lines->observer, buffer_bytes(&rest), overflowed);
    buffer_free(&rest);
}

/* After a read or a write that failed. */
static bool is_over(struct lines *lines)
{
    if (errno == EAGAIN || errno == EINTR) {
        return false;
    }
    if (errno != EPIPE && errno != ECONNRESET && errno != ENOTCONN) {
        lines->observer->on_fault(lines->observer, errno);
    }
    return true;
}

/* Returns how much it read. */
static size_t receive(struct lines *lines)
{
    struct buffer *const data = &lines->input.data;
    const ssize_t count =
        read(lines->input.descriptor, buffer_reserve(data, READ_BYTES), READ_BYTES);
    if (count <= 0) {
        if (count == 0 || is_over(lines)) {
            end_input(lines, false);
        }
        return 0;
    }
    size_t start = 0;
    size_t searched = data->length;
    const char *newline = NULL;
    buffer_commit(data, (size_t)count);
    while ((newline = memchr(data->data + searched, '\n', data->length - searched)) != NULL) {
        searched = (size_t)(newline - data->data) + 1;
        lines->observer->on_line(lines->observer,
                                 (struct bytes){data->data + start, searched - start});
        start = searched;
    }
    if (start == data->length) {
        buffer_free(data);
    } else if (start > 0) {
        buffer_drop(data, start);
    }
    if (data->length > LINE_BYTES_MAX) {
        end_input(lines, true);
    }
    return (size_t)count;
}

static void transmit(struct lines *lines)
{
    struct end *const output = &lines->output;
    const ssize_t count =
        write(output->descriptor, output->data.data + lines->sent, lines_backlog(lines));
    if (count < 0 && is_over(lines)) {
        lines_shut(lines);
    } else if (count > 0 && (lines->sent += (size_t)count) == output->data.length) {
        buffer_free(&output->data);
        lines->sent = 0;
        watch(output, 0);
    } else if (lines->sent > lines_backlog(lines)) {
        buffer_drop(&output->data, lines->sent);
        lines->sent = 0;
    }
}

static void serve(uv_handle_t *handle)
{
    struct lines *const lines = handle->data;
    if (handle != &lines->input.handle.any) {
        transmit(lines);
    } else if (lines->flow == LINES_THROTTLED) {
        lines_drain(lines);
    } else {
        receive(lines);
    }
}

static void open_end(struct lines *lines, struct end *end)
{
    if (uv_poll_init(uv_default_loop(), &end->handle.poll, end->descriptor) != 0) {
        uv_idle_init(uv_default_loop(), &end->handle.idle);
    }
    end->handle.any.data = lines;
    lines->open_handles++;
}

struct lines *lines_open(int input, int output, struct lines_observer *observer)
{
    struct lines *const lines = memory_allocate(sizeof *lines);
    *lines = (struct lines){
        .observer = observer,
        .flow = LINES_PAUSED,
        .input = {.descriptor = input},
        .output = {.descriptor = output},
    };
    open_end(lines, &lines->input);
    open_end(lines, &lines->output);
    return lines;
}

void lines_set_flow(struct lines *lines, enum lines_flow flow)
{
    static const int events[] = {
        [LINES_READING] = UV_READABLE, [LINES_THROTTLED] = UV_DISCONNECT, [LINES_PAUSED] = 0};
    lines->flow = flow;
    watch(&lines->input, events[flow]);
}

void lines_drain(struct lines *lines)
{
    int left = 0;
    size_t count = 1;
    ioctl(lines->input.descriptor, FIONREAD, &left);
    for (; left > 0 && count > 0 && lines->input.descriptor >= 0; left -= (int)count) {
        count = receive(lines);
    }
    if (lines->input.descriptor >= 0) {
        end_input(lines, false);
    }
}

void lines_send(struct lines *lines, struct bytes data)
{
    if (lines->output.descriptor >= 0 && data.length > 0) {
        buffer_append(&lines->output.data, data.data, data.length);
        watch(&lines->output, UV_WRITABLE);
    }
}

size_t lines_backlog(const struct lines *lines)
{
    return lines->output.data.length - lines->sent;
}

void lines_shut(struct lines *lines)
{
    finish(&lines->output);
    lines->sent = 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct lines *const lines = handle->data;
    if (--lines->open_handles == 0) {
        free(lines);
    }
}

void lines_close(struct lines *lines)
{
    finish(&lines->input);
    finish(&lines->output);
    uv_close(&lines->input.handle.any, on_closed);
    uv_close(&lines->output.handle.any, on_closed);
}
