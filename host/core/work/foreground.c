#include "host/core/work/foreground.h"

#include "host/base/json/value.h"
#include "host/core/work/ending.h"
#include "runtime/base/log.h"
#include "runtime/base/signals.h"
#include "runtime/base/text.h"
#include "runtime/execution/pump.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { CAPTURE_BYTES = 64 * 1024, LOOK_MS = 100, STATUS_INPUT_LOST = 125 };

/* One runs at a time. */
static struct {
    struct work_observer observer;
    struct work *work;
    void (*sink)(enum stream stream, struct bytes text); /* NULL unless the output is text. */
    struct buffer unfinished[STREAM_COUNT];              /* For text: the start of a character. */
    uv_async_t wake;
    volatile sig_atomic_t signal;
} current;

static void on_alarm(int signal)
{
    (void)signal;
}

/* A write that was just about to start misses the signal, and the alarm then interrupts it. */
static void on_signal(int signal)
{
    if (current.signal == 0) {
        sigaction(SIGALRM, &(const struct sigaction){.sa_handler = on_alarm}, NULL);
        alarm(1);
    }
    current.signal = signal;
    uv_async_send(&current.wake);
}

static void on_wake(uv_async_t *wake)
{
    (void)wake;
    if (current.work != NULL) {
        work_cancel(current.work);
    }
}

/* Waiting here holds the command back for a slow reader, as a pipe would. After a signal nothing
 * may wait, so no write is then larger than a writable pipe takes at once. */
static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct pollfd ours = {stream == STREAM_OUTPUT ? STDOUT_FILENO : STDERR_FILENO, POLLOUT, 0};
    (void)observer;
    while (data.length > 0) {
        const bool ready = poll(&ours, 1, current.signal == 0 ? LOOK_MS : 0) > 0;
        if (!ready && current.signal != 0) {
            return;
        }
        const size_t size = current.signal == 0 ? data.length : size_min(data.length, PIPE_BUF);
        const ssize_t count = ready ? write(ours.fd, data.data, size) : 0;
        if (count >= 0) {
            data = (struct bytes){data.data + count, data.length - (size_t)count};
        } else if (errno != EAGAIN && errno != EINTR) {
            if (errno != EPIPE && current.signal == 0) {
                log_error("cannot pass on the command's output: %s; send it somewhere else",
                          strerror(errno));
            }
            on_signal(SIGPIPE);
            return;
        }
    }
}

static bool is_layout(char byte)
{
    return byte == '\n' || byte == '\r' || byte == '\t';
}

/* Shows the first `length` bytes that are held of a stream. */
static void show_text(enum stream stream, size_t length)
{
    struct buffer *const held = &current.unfinished[stream];
    struct buffer safe = {0};
    for (size_t start = 0, end = 0; end <= length && start < length; end++) {
        if (end == length || is_layout(held->data[end])) {
            text_append_escaped(&safe, (struct bytes){held->data + start, end - start},
                                TEXT_ESCAPE_CONTROLS);
            buffer_append(&safe, held->data + end, end < length);
            start = end + 1;
        }
    }
    current.sink(stream, buffer_bytes(&safe));
    buffer_drop(held, length);
    buffer_free(&safe);
}

static void on_text(struct work_observer *observer, enum stream stream, struct bytes data)
{
    (void)observer;
    buffer_append(&current.unfinished[stream], data.data, data.length);
    show_text(stream, text_complete_length(buffer_bytes(&current.unfinished[stream])));
}

static void on_settled(struct work_observer *observer)
{
    (void)observer;
    uv_stop(uv_default_loop());
}

struct work *foreground_create(const char *command, const char *const *arguments,
                               uint64_t timeout_ms)
{
    struct work *const work = work_create(command);
    work->options.timeout_ms = timeout_ms;
    strings_add_all(&work->arguments, arguments);
    return work;
}

void foreground_log_outcome(const struct work *work)
{
    struct result result = ending_result(work);
    const char *const message = value_member(result.fields, "message", NULL);
    if (message != NULL) {
        log_error("%s", message);
    } else if (work->ending.kind == ENDING_TIMED_OUT) {
        log_error("the command ran out of time after %" PRIu64
                  " s, and was ended; do less in one command, or run it without Sonbal",
                  work->options.timeout_ms / 1000);
    } else if (work->ending.descendants_killed > 0 && !work->cancelled &&
               work->ending.usage.exceeded == EXCEEDED_NONE) {
        log_warning("ended %u process(es) that the command left behind",
                    work->ending.descendants_killed);
    }
    buffer_free(&result.text);
    work_describe(work, &result);
    char *rest = result.text.data;
    for (const char *line = NULL; (line = strsep(&rest, "\n")) != NULL && line[0] != '\0';) {
        log_info("%s", line);
    }
    result_free(&result);
}

static uv_async_t *obtain_wake(void)
{
    if (current.wake.loop == NULL) {
        uv_async_init(uv_default_loop(), &current.wake, on_wake);
    }
    return &current.wake;
}

int foreground_run(struct work *work, struct workspace *workspace, enum foreground_output output)
{
    obtain_wake();
    current.work = work;
    current.signal = 0;
    current.observer = (struct work_observer){
        .on_output = current.sink != NULL          ? on_text
                     : output == FOREGROUND_STREAM ? on_output
                                                   : NULL,
        .on_settled = on_settled,
    };
    for (size_t stream = 0; output == FOREGROUND_CAPTURE && stream < STREAM_COUNT; stream++) {
        work->captures[stream].head_limit = CAPTURE_BYTES;
    }
    signals_catch(on_signal);
    work_start_in(work, workspace, &current.observer);
    do {
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    } while (!work->settled);
    for (enum stream stream = 0; current.sink != NULL && stream < STREAM_COUNT; stream++) {
        show_text(stream, current.unfinished[stream].length);
        buffer_free(&current.unfinished[stream]);
    }
    signals_catch(SIG_DFL);
    alarm(0);
    current.work = NULL;
    if (output == FOREGROUND_STREAM && current.sink == NULL) {
        foreground_log_outcome(work);
    } else if (output == FOREGROUND_CAPTURE && current.signal != 0) {
        raise((int)current.signal);
    }
    return current.signal != 0 ? 128 + (int)current.signal : ending_exit_status(work);
}

int foreground_run_as_text(struct work *work, struct workspace *workspace,
                           void (*sink)(enum stream stream, struct bytes text))
{
    current.sink = sink;
    const int status = foreground_run(work, workspace, FOREGROUND_STREAM);
    current.sink = NULL;
    return status;
}

int foreground_run_with_input(struct work *work, struct workspace *workspace)
{
    const struct input_source source = input_source_open();
    if (source.kind == INPUT_NONE) {
        return foreground_run(work, workspace, FOREGROUND_STREAM);
    }
    struct pump pump;
    if (!pump_start(&pump, source, obtain_wake())) {
        log_error("cannot pass on the input, so nothing ran: %s; let other work end and try again",
                  strerror(errno));
        return STATUS_INPUT_LOST;
    }
    work->streams = &pump.streams;
    const int status = foreground_run(work, workspace, FOREGROUND_STREAM);
    work->streams = NULL;
    const int error = pump_stop(&pump);
    if (error != 0) {
        log_error("cannot read the input: %s; the command was ended, so check what it had done",
                  strerror(error));
    }
    return error != 0 ? STATUS_INPUT_LOST : status;
}
