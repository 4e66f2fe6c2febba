#include "host/cli/wrap/front.h"

#include "host/cli/wrap/conversation.h"
#include "host/cli/wrap/diagnostics.h"
#include "host/core/work/ending.h"
#include "runtime/base/log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum {
    /* With this much unsent to one side, the other is not read. */
    BACKLOG_BYTES = 1024 * 1024,
    HANDSHAKE_MS = 60000,
    /* For the server to finish after the client, and for the client to read after the server. */
    FAREWELL_MS = 5000,
    /* A server that the sandbox ends this soon, this often in a row, is the cause itself. */
    SHORT_LIFE_MS = 10000,
    SHORT_LIVES_MAX = 10,
};

enum front_state {
    FRONT_SERVING,
    FRONT_REPLACING, /* The server is being ended, and another follows. */
    FRONT_FINISHING, /* The client has sent its last. */
    FRONT_STOPPING,  /* The server is being ended, for good. */
    FRONT_FLUSHING,  /* It is gone. */
    FRONT_DONE,
};

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

/* Callbacks only take note. front_run acts on that between turns of the loop. */
static struct {
    enum front_state state;
    int status;
    bool settled;
    bool signalled;
    unsigned short_lives;
    struct conversation conversation;
    struct lines *client;
    struct wrapped server;
    struct work *ended; /* Reported last, after the server's own standard error. */
    uv_timer_t timer;
    uv_signal_t signals[COUNT_OF(stop_signals)];
} front;

static void on_timeout(uv_timer_t *timer);

static void enter(enum front_state state)
{
    front.state = state;
    uv_timer_stop(&front.timer);
    if ((state == FRONT_REPLACING || state == FRONT_STOPPING) && front.server.work != NULL) {
        work_cancel(front.server.work);
    } else if (state == FRONT_FINISHING || state == FRONT_FLUSHING) {
        uv_timer_start(&front.timer, on_timeout, front.signalled ? 0 : FAREWELL_MS, 0);
    }
}

static void stop(int status)
{
    if (front.state < FRONT_STOPPING) {
        front.status = status;
        enter(FRONT_STOPPING);
    }
}

static void on_timeout(uv_timer_t *timer)
{
    (void)timer;
    if (front.state == FRONT_FLUSHING) {
        enter(FRONT_DONE);
    } else if (front.state == FRONT_FINISHING) {
        stop(EXIT_SUCCESS);
    } else if (front.conversation.handshake == HANDSHAKE_REPEATING &&
               front.state == FRONT_SERVING) {
        log_error("the restarted server did not answer the client's handshake in %d s; reconnect",
                  HANDSHAKE_MS / 1000);
        stop(EXIT_FAILURE);
    }
    uv_stop(uv_default_loop());
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)handle;
    (void)signal;
    front.signalled = true;
    if (front.state == FRONT_FLUSHING) {
        enter(FRONT_DONE);
    }
    stop(EXIT_SUCCESS);
}

/* A client that goes on reading gets the time that it needs for the bounded rest. */
static void on_diagnostics_read(void)
{
    if (front.state == FRONT_FLUSHING) {
        enter(FRONT_FLUSHING);
    }
    uv_stop(uv_default_loop());
}

static void on_change(struct sandbox_watcher *watcher, const struct sandbox_status *status)
{
    (void)watcher;
    if (front.state == FRONT_SERVING && wrapped_is_outdated(&front.server, status)) {
        enter(FRONT_REPLACING);
    }
}

/* The sandbox itself ends a process, as when a file that it protects has been replaced. */
static void on_settled(struct wrapped *server)
{
    const struct ending *const ending = &server->work->ending;
    if (front.state == FRONT_SERVING &&
        (server->work->cancelled || ending->kind == ENDING_CANCELLED)) {
        front.short_lives = ending->duration_ms < SHORT_LIFE_MS ? front.short_lives + 1 : 0;
        front.state = front.short_lives <= SHORT_LIVES_MAX ? FRONT_REPLACING : FRONT_SERVING;
    }
    front.settled = true;
    uv_stop(uv_default_loop());
}

static void on_client_line(struct lines_observer *observer, struct bytes line)
{
    (void)observer;
    conversation_from_client(&front.conversation, line);
}

static void on_server_line(struct lines_observer *observer, struct bytes line)
{
    (void)observer;
    conversation_from_server(&front.conversation, line);
}

static void refuse_long_line(const char *side)
{
    log_error("the %s sent a message of over %d MiB; have it send less at a time", side,
              LINE_BYTES_MAX >> 20);
    stop(EXIT_FAILURE);
}

static void on_fault(struct lines_observer *observer, int error)
{
    (void)observer;
    log_error("cannot pass on a message: %s; put that right, and reconnect", strerror(error));
    stop(EXIT_FAILURE);
    front.status = front.status != EXIT_SUCCESS ? front.status : EXIT_FAILURE;
}

static void on_client_end(struct lines_observer *observer, struct bytes rest, bool overflowed)
{
    if (overflowed) {
        refuse_long_line("client");
    } else if (front.state == FRONT_SERVING) {
        on_client_line(observer, rest);
        enter(FRONT_FINISHING);
    } else {
        stop(EXIT_SUCCESS);
    }
}

/* Half a line from a server that is being replaced would spoil the next one's first. */
static void on_server_end(struct lines_observer *observer, struct bytes rest, bool overflowed)
{
    if (overflowed) {
        refuse_long_line("server");
    } else if (front.state != FRONT_REPLACING) {
        on_server_line(observer, rest);
    }
}

static void start_server(void)
{
    const struct sandbox_status status = sandbox_inspect(front.server.plan->workspace->root.path);
    if (front.state != FRONT_REPLACING) {
        enter(FRONT_FLUSHING);
    } else if (wrapped_start(&front.server, &status)) {
        enter(FRONT_SERVING);
        uv_timer_start(&front.timer, on_timeout, HANDSHAKE_MS, 0);
    } else {
        front.status = EXIT_FAILURE;
        enter(FRONT_FLUSHING);
    }
}

static void follow_server(void)
{
    front.settled = false;
    lines_drain(front.server.lines);
    struct work *const work = wrapped_detach(&front.server);
    if (front.state == FRONT_SERVING || front.state == FRONT_FINISHING) {
        front.status = ending_exit_status(work);
        front.ended = work;
    } else {
        if (work->ending.detail[0] != '\0') {
            log_info("%s", work->ending.detail);
        }
        work_release(work);
    }
    lines_set_flow(front.client, LINES_PAUSED);
    if (front.state == FRONT_REPLACING) {
        log_info("restarting the server, because its sandbox has changed");
        conversation_restart(&front.conversation);
        start_server();
    } else {
        enter(FRONT_FLUSHING);
    }
}

static void hand_over(struct buffer *data, struct lines *lines)
{
    lines_send(lines, buffer_bytes(data));
    buffer_free(data);
}

static void steer(void)
{
    struct lines *const server = front.server.lines;
    const enum handshake handshake = front.conversation.handshake;
    if (handshake == HANDSHAKE_REJECTED && front.state == FRONT_SERVING) {
        log_error("%s; reconnect",
                  front.conversation.initialize == NULL
                      ? "the client's handshake is over 64 KiB, so it was not kept for a restart"
                      : "the restarted server did not accept the client's handshake");
        stop(EXIT_FAILURE);
    }
    hand_over(&front.conversation.to_client, front.client);
    if (server == NULL) {
        if (lines_backlog(front.client) == 0 && !diagnostics_pending()) {
            enter(FRONT_DONE);
        }
        return;
    }
    hand_over(&front.conversation.to_server, server);
    lines_set_flow(server,
                   lines_backlog(front.client) > BACKLOG_BYTES ? LINES_PAUSED : LINES_READING);
    if (front.state != FRONT_SERVING || handshake == HANDSHAKE_REPEATING) {
        lines_set_flow(front.client, LINES_PAUSED);
    } else {
        lines_set_flow(front.client,
                       lines_backlog(server) > BACKLOG_BYTES ? LINES_THROTTLED : LINES_READING);
    }
    if (front.state == FRONT_FINISHING && lines_backlog(server) == 0) {
        lines_shut(server);
    }
}

int front_run(const struct wrap_plan *plan)
{
    static struct lines_observer client_observer = {on_client_line, on_client_end, on_fault};
    static struct lines_observer server_observer = {on_server_line, on_server_end, on_fault};
    static struct sandbox_watcher watcher = {on_change};
    uv_loop_t *const loop = uv_default_loop();
    /* Others may share these open files, as a shell shares its terminal. */
    const int flags[] = {fcntl(STDIN_FILENO, F_GETFL), fcntl(STDOUT_FILENO, F_GETFL)};

    front.state = FRONT_REPLACING;
    front.server = (struct wrapped){
        .plan = plan, .lines_observer = &server_observer, .on_settled = on_settled};
    front.client = lines_open(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                              fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), &client_observer);
    conversation_open(&front.conversation);
    diagnostics_open(on_diagnostics_read);
    uv_timer_init(loop, &front.timer);
    for (size_t index = 0; index < COUNT_OF(stop_signals); index++) {
        uv_signal_init(loop, &front.signals[index]);
        uv_signal_start(&front.signals[index], on_signal, stop_signals[index]);
    }
    start_server();
    sandbox_watch(plan->workspace->root.path, &watcher);
    for (steer(); front.state != FRONT_DONE; steer()) {
        if (front.settled) {
            follow_server();
        } else {
            uv_run(loop, UV_RUN_ONCE);
        }
    }
    sandbox_watch(plan->workspace->root.path, NULL);
    diagnostics_close();
    if (front.ended != NULL) {
        wrapped_report(front.ended);
        work_release(front.ended);
    }
    for (size_t index = 0; index < COUNT_OF(stop_signals); index++) {
        uv_close((uv_handle_t *)&front.signals[index], NULL);
    }
    uv_close((uv_handle_t *)&front.timer, NULL);
    conversation_close(&front.conversation);
    lines_close(front.client);
    fcntl(STDIN_FILENO, F_SETFL, flags[0]);
    fcntl(STDOUT_FILENO, F_SETFL, flags[1]);
    return front.status;
}
