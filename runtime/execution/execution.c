#include "runtime/execution/execution.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/execution/pool.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

enum {
    /* A keeper that is ending a tree reports within 2 s, unless it hangs itself. */
    SILENCE_MS = 3000,
    /* With those 2 s, this makes the 5 s after which a client is told. */
    LINGER_MS = 3000,
    LAST_LOOK_MS = 100,
    CHUNK_BYTES = 256 * 1024,
    /* A pipe is widened once this much has come through it. */
    FLOOD_BYTES = 1024 * 1024,
    /* How far a flood is followed before the loop sees to other things. */
    FOLLOW_BYTES = 2 * 1024 * 1024,
    FOLLOW_READS = 512,
    FOLLOW_MISSES = 8,
    /* In the order in which the keeper expects them. */
    PIPE_INPUT = STREAM_COUNT,
    PIPE_COUNT,
};

enum execution_state {
    EXECUTION_RUNNING,
    EXECUTION_CANCELLING,
    EXECUTION_LINGERING, /* The keeper, or the sweep, is failing to kill something. */
    EXECUTION_STUCK,     /* The owner has been told so. */
    EXECUTION_GONE,
};

struct pipe_end {
    uv_pipe_t handle; /* Its data is the execution, while it is open. */
    uint64_t carried;
};

struct execution {
    enum execution_state state;
    struct execution_observer *observer;
    struct keeper_user user;
    struct keeper *keeper;
    enum ending_kind ending_if_lost;
    uint64_t start_ms;
    struct task_usage usage;
    uv_timer_t timer;
    struct pipe_end pipes[PIPE_COUNT];
    uv_write_t input_write;
    struct buffer input;
    unsigned open_handles;
    bool paused;
};

/* Each read is passed on before the next, so all executions share one place to read into. */
static char chunk[CHUNK_BYTES];

static void on_handle_closed(uv_handle_t *handle)
{
    struct execution *const execution = handle->data;
    if (--execution->open_handles == 0) {
        free(execution);
    }
}

static bool is_open(const struct pipe_end *pipe)
{
    return pipe->handle.data != NULL && !uv_is_closing((const uv_handle_t *)&pipe->handle);
}

static void close_pipe(struct pipe_end *pipe)
{
    if (is_open(pipe)) {
        uv_close((uv_handle_t *)&pipe->handle, on_handle_closed);
    }
}

static void close_pipes(struct execution *execution)
{
    for (size_t index = 0; index < PIPE_COUNT; index++) {
        close_pipe(&execution->pipes[index]);
    }
}

static void dispose(struct execution *execution)
{
    close_pipes(execution);
    uv_close((uv_handle_t *)&execution->timer, on_handle_closed);
}

static void pass_on(struct pipe_end *pipe, size_t length)
{
    const struct execution *const execution = pipe->handle.data;
    pipe->carried += length;
    execution->observer->on_output(execution->observer, (enum stream)(pipe - execution->pipes),
                                   (struct bytes){chunk, length});
}

static int descriptor_of(const struct pipe_end *pipe)
{
    int descriptor = -1;
    uv_fileno((const uv_handle_t *)&pipe->handle, &descriptor);
    return descriptor;
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)handle;
    (void)suggested;
    *room = uv_buf_init(chunk, sizeof chunk);
}

/* A fast writer's next bytes are a microsecond away. Going to sleep for them, as libuv does after a
 * short read, costs the writer a wake-up each time, and more than half its speed. */
static void follow(struct pipe_end *pipe)
{
    const uint64_t end = pipe->carried + FOLLOW_BYTES;
    const struct execution *const execution = pipe->handle.data;
    unsigned misses = 0;
    for (unsigned reads = 0; reads < FOLLOW_READS && misses < FOLLOW_MISSES &&
                             pipe->carried < end && is_open(pipe) && !execution->paused;
         reads++) {
        const ssize_t count = read(descriptor_of(pipe), chunk, sizeof chunk);
        misses = count > 0 ? 0 : misses + 1;
        if (count > 0) {
            pass_on(pipe, (size_t)count);
        }
    }
}

static void on_read(uv_stream_t *handle, ssize_t count, const uv_buf_t *room)
{
    struct pipe_end *const pipe = CONTAINER_OF(handle, struct pipe_end, handle);
    (void)room;
    if (count < 0) {
        close_pipe(pipe);
    } else if (count > 0) {
        const bool flooding = pipe->carried >= FLOOD_BYTES;
        if (!flooding && pipe->carried + (uint64_t)count >= FLOOD_BYTES) {
            system_widen_pipe(descriptor_of(pipe));
        }
        pass_on(pipe, (size_t)count);
        if (flooding && count < CHUNK_BYTES) {
            follow(pipe);
        }
    }
}

/* Takes what the pipes hold now. Waiting for their end instead could take for ever, because the
 * tree may have passed them to a process outside it, as ssh does to its control master. */
static void drain(struct execution *execution)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        struct pipe_end *const pipe = &execution->pipes[stream];
        int left = 0;
        ssize_t count = 0;
        if (is_open(pipe) && ioctl(descriptor_of(pipe), FIONREAD, &left) == 0) {
            while (left > 0 && (count = read(descriptor_of(pipe), chunk, sizeof chunk)) > 0) {
                left -= (int)count;
                pass_on(pipe, (size_t)count);
            }
        }
    }
}

static struct ending ending_now(const struct execution *execution, enum ending_kind kind)
{
    return (struct ending){.kind = kind, .duration_ms = io_now_ms() - execution->start_ms};
}

static void finish(struct execution *execution, const struct ending *ending)
{
    drain(execution);
    execution->state = EXECUTION_GONE;
    execution->observer->on_gone(execution->observer, ending);
    dispose(execution);
}

static void on_timer(uv_timer_t *timer)
{
    struct execution *const execution = timer->data;
    if (execution->state == EXECUTION_LINGERING) {
        const struct ending ending = ending_now(execution, ENDING_CLEANUP_INCOMPLETE);
        execution->state = EXECUTION_STUCK;
        drain(execution);
        close_pipes(execution);
        execution->observer->on_stuck(execution->observer, &ending);
    } else {
        execution->ending_if_lost =
            execution->state == EXECUTION_CANCELLING ? ENDING_CANCELLED : ENDING_TIMED_OUT;
        pool_dismiss(execution->keeper);
    }
}

/* If the server was suspended, its timers come first, and the keeper's report is still unread. */
static void on_deadline(uv_timer_t *timer)
{
    uv_timer_start(timer, on_timer, LAST_LOOK_MS, 0);
}

static void linger(struct keeper_user *user)
{
    struct execution *const execution = CONTAINER_OF(user, struct execution, user);
    if (execution->state < EXECUTION_LINGERING) {
        execution->state = EXECUTION_LINGERING;
        uv_timer_start(&execution->timer, on_deadline, LINGER_MS, 0);
    }
}

static void on_report(struct keeper_user *user, const struct report *report)
{
    struct execution *const execution = CONTAINER_OF(user, struct execution, user);
    switch (report->kind) {
    case REPORT_STARTED:
        if (execution->observer->on_started != NULL) {
            execution->observer->on_started(execution->observer);
        }
        break;
    case REPORT_USAGE:
        execution->usage = report->ending.usage;
        break;
    case REPORT_LINGERING:
        linger(user);
        break;
    case REPORT_ENDED:
        finish(execution, &report->ending);
        break;
    }
}

struct task_usage execution_usage(const struct execution *execution)
{
    return execution->usage;
}

static void on_swept(struct keeper_user *user, uint32_t killed)
{
    struct execution *const execution = CONTAINER_OF(user, struct execution, user);
    struct ending ending = ending_now(execution, execution->ending_if_lost);
    ending.descendants_killed = killed;
    finish(execution, &ending);
}

static void on_input_written(uv_write_t *request, int status)
{
    struct execution *const execution = CONTAINER_OF(request, struct execution, input_write);
    buffer_free(&execution->input);
    /* A command is free to leave its input unread, but must not take a part of it for the whole. */
    if (status == 0 || status == UV_EPIPE || execution->state != EXECUTION_RUNNING) {
        close_pipe(&execution->pipes[PIPE_INPUT]);
    } else {
        log_warning("cannot write a command's input: %s; the command is ended", strerror(-status));
        pool_dismiss(execution->keeper);
    }
}

/* Makes `count` pipes, and sorts their ends into the server's and the task's. */
static bool make_pipes(size_t count, struct descriptors *ours, struct descriptors *theirs)
{
    for (size_t index = 0; index < count; index++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) {
            return false;
        }
        ours->items[ours->count++] = ends[index == PIPE_INPUT];
        theirs->items[theirs->count++] = ends[index != PIPE_INPUT];
    }
    return true;
}

static void attach_pipes(struct execution *execution, const struct descriptors *ours,
                         struct bytes input)
{
    for (size_t index = 0; index < ours->count; index++) {
        uv_pipe_t *const handle = &execution->pipes[index].handle;
        uv_pipe_init(uv_default_loop(), handle, 0);
        uv_pipe_open(handle, ours->items[index]);
        handle->data = execution;
        execution->open_handles++;
        if (index != PIPE_INPUT) {
            uv_read_start((uv_stream_t *)handle, on_allocate, on_read);
            continue;
        }
        buffer_append(&execution->input, input.data, input.length);
        const uv_buf_t all = uv_buf_init(execution->input.data, (unsigned)input.length);
        const int status =
            uv_write(&execution->input_write, (uv_stream_t *)handle, &all, 1, on_input_written);
        if (status != 0) {
            on_input_written(&execution->input_write, status);
        }
    }
}

/* What the keeper is sent: the pipes, unless the task has its own streams. */
static struct descriptors descriptors_for(const struct task *task, struct descriptors pipes)
{
    if (task->streams != NULL && task->streams->output >= 0) {
        pipes.items[STREAM_OUTPUT] = task->streams->output;
    }
    if (task->streams != NULL && task->streams->input >= 0) {
        pipes.items[PIPE_INPUT] = task->streams->input;
        pipes.count = PIPE_COUNT;
    }
    for (size_t index = 0; task->cgroup != NULL && index < CGROUP_DESCRIPTOR_COUNT; index++) {
        pipes.items[pipes.count++] = task->cgroup[index];
    }
    if (task->streams != NULL && task->streams->retained != NULL) {
        pipes.items[pipes.count++] = *task->streams->retained;
    }
    return pipes;
}

struct execution *execution_start(const struct task *task, struct bytes input,
                                  struct execution_observer *observer)
{
    struct execution *const execution = memory_zeroed(sizeof *execution);
    execution->observer = observer;
    execution->user = (struct keeper_user){on_report, linger, on_swept};
    execution->ending_if_lost = ENDING_KEEPER_LOST;
    execution->start_ms = io_now_ms();

    struct descriptors ours = {0};
    struct descriptors theirs = {0};
    if (make_pipes(input.length > 0 ? PIPE_COUNT : STREAM_COUNT, &ours, &theirs)) {
        struct buffer task_message = {0};
        wire_append_run(&task_message, task, observer->on_started != NULL);
        const struct descriptors sent = descriptors_for(task, theirs);
        execution->keeper = pool_lend(&execution->user, task, buffer_bytes(&task_message), &sent);
        buffer_free(&task_message);
    }
    wire_close_descriptors(&theirs);
    if (execution->keeper == NULL) {
        wire_close_descriptors(&ours);
        free(execution);
        return NULL;
    }
    uv_timer_init(uv_default_loop(), &execution->timer);
    execution->timer.data = execution;
    execution->open_handles = 1;
    uv_update_time(uv_default_loop());
    const uint64_t patience_ms = task_needs_no_child(task) ? 0 : SILENCE_MS;
    uv_timer_start(&execution->timer, on_deadline, task->options.timeout_ms + patience_ms, 0);
    attach_pipes(execution, &ours, input);
    return execution;
}

void execution_cancel(struct execution *execution)
{
    if (execution->state == EXECUTION_RUNNING) {
        execution->state = EXECUTION_CANCELLING;
        uv_timer_start(&execution->timer, on_deadline, SILENCE_MS, 0);
        pool_cancel(execution->keeper);
    }
}

void execution_pause_output(struct execution *execution, bool paused)
{
    for (size_t stream = 0; execution->paused != paused && stream < STREAM_COUNT; stream++) {
        struct pipe_end *const pipe = &execution->pipes[stream];
        if (is_open(pipe) && paused) {
            uv_read_stop((uv_stream_t *)&pipe->handle);
        } else if (is_open(pipe)) {
            uv_read_start((uv_stream_t *)&pipe->handle, on_allocate, on_read);
        }
    }
    execution->paused = paused;
}

void execution_kill(struct execution *execution)
{
    pool_dismiss(execution->keeper);
}
