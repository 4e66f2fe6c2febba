/* Polling standard error through libuv would make it non-blocking for the client too, which often
 * shares the open file. So a timer retries while the reader is behind. */
#include "host/cli/wrap/diagnostics.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { KEPT_BYTES = 1024 * 1024, RETRY_MS_MIN = 2, RETRY_MS_MAX = 500 };

static struct {
    struct buffer unsent;
    size_t dropped; /* Bytes that came before `unsent`, and that no notice has counted yet. */
    size_t retry_ms;
    uv_timer_t timer;
    void (*on_read)(void);
} queue;

static bool has_room(void)
{
    struct pollfd error = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&error, 1, 0) > 0;
}

/* Returns how much is done with, which is all of it if the reader has gone. */
static size_t write_some(struct bytes data)
{
    size_t done = 0;
    while (done < data.length && has_room()) {
        const ssize_t count =
            write(STDERR_FILENO, data.data + done, size_min(data.length - done, PIPE_BUF));
        if (count <= 0) {
            return count < 0 && (errno == EAGAIN || errno == EINTR) ? done : data.length;
        }
        done += (size_t)count;
    }
    return done;
}

/* Returns whether the reader took any. */
static bool flush(void)
{
    if (queue.dropped > 0) {
        char *const notice = text_format(
            "\nsonbal: warning: %zu bytes of the server's standard error went unread, and were "
            "dropped\n",
            queue.dropped);
        queue.dropped = write_some(bytes_of_text(notice)) > 0 ? 0 : queue.dropped;
        free(notice);
    }
    const size_t done = queue.dropped == 0 ? write_some(buffer_bytes(&queue.unsent)) : 0;
    if (done == queue.unsent.length) {
        buffer_free(&queue.unsent);
    } else if (done > 0) {
        buffer_drop(&queue.unsent, done);
    }
    return done > 0;
}

static void on_retry(uv_timer_t *timer)
{
    const bool advanced = flush();
    const bool finished = queue.unsent.length == 0 && has_room();
    if (!finished) {
        queue.retry_ms = advanced ? RETRY_MS_MIN : size_min(2 * queue.retry_ms, RETRY_MS_MAX);
        uv_timer_start(timer, on_retry, queue.retry_ms, 0);
    }
    if (advanced || finished) {
        queue.on_read();
    }
}

void diagnostics_open(void (*on_read)(void))
{
    queue.on_read = on_read;
    uv_timer_init(uv_default_loop(), &queue.timer);
}

void diagnostics_send(struct bytes data)
{
    buffer_append(&queue.unsent, data.data, data.length);
    flush();
    if (queue.unsent.length > 2 * (size_t)KEPT_BYTES) {
        const size_t excess = queue.unsent.length - KEPT_BYTES;
        buffer_drop(&queue.unsent, excess);
        queue.dropped += excess;
    }
    if (!diagnostics_pending() && (queue.unsent.length > 0 || !has_room())) {
        queue.retry_ms = RETRY_MS_MIN;
        uv_timer_start(&queue.timer, on_retry, queue.retry_ms, 0);
    }
}

bool diagnostics_pending(void)
{
    return uv_is_active((const uv_handle_t *)&queue.timer) != 0;
}

void diagnostics_close(void)
{
    buffer_free(&queue.unsent);
    uv_close((uv_handle_t *)&queue.timer, NULL);
}
