#include "host/cli/wrap/bridge.h"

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

enum bridge_state {
    BRIDGE_SERVING,
    BRIDGE_REPLACING, /* The server is being ended, and another follows. */
    BRIDGE_FINISHING, /* The client has sent its last. */
    BRIDGE_STOPPING,  /* The server is being ended, for good. */
    BRIDGE_FLUSHING,  /* It is gone. */
    BRIDGE_DONE,
};

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

/* Callbacks only take note. bridge_run acts on that between turns of the loop. */
static struct {
    enum bridge_state state;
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
} bridge;

static void on_timeout(uv_timer_t *timer);

static void enter(enum bridge_state state)
{
    bridge.state = state;
    uv_timer_stop(&bridge.timer);
    if ((state == BRIDGE_REPLACING || state == BRIDGE_STOPPING) && bridge.server.work != NULL) {
        work_cancel(bridge.server.work);
    } else if (state == BRIDGE_FINISHING || state == BRIDGE_FLUSHING) {
        uv_timer_start(&bridge.timer, on_timeout, bridge.signalled ? 0 : FAREWELL_MS, 0);
    }
}

static void stop(int status)
{
    if (bridge.state < BRIDGE_STOPPING) {
        bridge.status = status;
        enter(BRIDGE_STOPPING);
    }
}

static void on_timeout(uv_timer_t *timer)
{
    (void)timer;
    if (bridge.state == BRIDGE_FLUSHING) {
        enter(BRIDGE_DONE);
    } else if (bridge.state == BRIDGE_FINISHING) {
        stop(EXIT_SUCCESS);
    } else if (bridge.conversation.handshake == HANDSHAKE_REPEATING &&
               bridge.state == BRIDGE_SERVING) {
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
    bridge.signalled = true;
    if (bridge.state == BRIDGE_FLUSHING) {
        enter(BRIDGE_DONE);
    }
    stop(EXIT_SUCCESS);
}

/* A client that goes on reading gets the time that it needs for the bounded rest. */
static void on_diagnostics_read(void)
{
    if (bridge.state == BRIDGE_FLUSHING) {
        enter(BRIDGE_FLUSHING);
    }
    uv_stop(uv_default_loop());
}

static void on_change(struct sandbox_watcher *watcher, const struct sandbox_status *status)
{
    (void)watcher;
    if (bridge.state == BRIDGE_SERVING && wrapped_is_outdated(&bridge.server, status)) {
        enter(BRIDGE_REPLACING);
    }
}

/* The sandbox itself ends a process, as when a file that it protects has been replaced. */
static void on_settled(struct wrapped *server)
{
    const struct ending *const ending = &server->work->ending;
    if (bridge.state == BRIDGE_SERVING &&
        (server->work->cancelled || ending->kind == ENDING_CANCELLED)) {
        bridge.short_lives = ending->duration_ms < SHORT_LIFE_MS ? bridge.short_lives + 1 : 0;
        bridge.state = bridge.short_lives <= SHORT_LIVES_MAX ? BRIDGE_REPLACING : BRIDGE_SERVING;
    }
    bridge.settled = true;
    uv_stop(uv_default_loop());
}

static void on_client_line(struct lines_observer *observer, struct bytes line)
{
    (void)observer;
    conversation_from_client(&bridge.conversation, line);
}

static void on_server_line(struct lines_observer *observer, struct bytes line)
{
    (void)observer;
    conversation_from_server(&bridge.conversation, line);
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
    bridge.status = bridge.status != EXIT_SUCCESS ? bridge.status : EXIT_FAILURE;
}

static void on_client_end(struct lines_observer *observer, struct bytes rest, bool overflowed)
{
    if (overflowed) {
        refuse_long_line("client");
    } else if (bridge.state == BRIDGE_SERVING) {
        on_client_line(observer, rest);
        enter(BRIDGE_FINISHING);
    } else {
        stop(EXIT_SUCCESS);
    }
}

/* Half a line from a server that is being replaced would spoil the next one's first. */
static void on_server_end(struct lines_observer *observer, struct bytes rest, bool overflowed)
{
    if (overflowed) {
        refuse_long_line("server");
    } else if (bridge.state != BRIDGE_REPLACING) {
        on_server_line(observer, rest);
    }
}

static void start_server(void)
{
    const struct sandbox_status status = sandbox_inspect(bridge.server.spec->workspace->root.path);
    if (bridge.state != BRIDGE_REPLACING) {
        enter(BRIDGE_FLUSHING);
    } else if (wrapped_start(&bridge.server, &status)) {
        enter(BRIDGE_SERVING);
        uv_timer_start(&bridge.timer, on_timeout, HANDSHAKE_MS, 0);
    } else {
        bridge.status = EXIT_FAILURE;
        enter(BRIDGE_FLUSHING);
    }
}

static void follow_server(void)
{
    bridge.settled = false;
    lines_drain(bridge.server.lines);
    struct work *const work = wrapped_detach(&bridge.server);
    if (bridge.state == BRIDGE_SERVING || bridge.state == BRIDGE_FINISHING) {
        bridge.status = ending_exit_status(work);
        bridge.ended = work;
    } else {
        if (work->ending.detail[0] != '\0') {
            log_info("%s", work->ending.detail);
        }
        work_release(work);
    }
    lines_set_flow(bridge.client, LINES_PAUSED);
    if (bridge.state == BRIDGE_REPLACING) {
        log_info("restarting the server, because its sandbox has changed");
        conversation_restart(&bridge.conversation);
        start_server();
    } else {
        enter(BRIDGE_FLUSHING);
    }
}

static void hand_over(struct buffer *data, struct lines *lines)
{
    lines_send(lines, buffer_bytes(data));
    buffer_free(data);
}

static void steer(void)
{
    struct lines *const server = bridge.server.lines;
    const enum handshake handshake = bridge.conversation.handshake;
    if (handshake == HANDSHAKE_REJECTED && bridge.state == BRIDGE_SERVING) {
        log_error("%s; reconnect",
                  bridge.conversation.initialize == NULL
                      ? "the client's handshake is over 64 KiB, so it was not kept for a restart"
                      : "the restarted server did not accept the client's handshake");
        stop(EXIT_FAILURE);
    }
    hand_over(&bridge.conversation.to_client, bridge.client);
    if (server == NULL) {
        if (lines_backlog(bridge.client) == 0 && !diagnostics_pending()) {
            enter(BRIDGE_DONE);
        }
        return;
    }
    hand_over(&bridge.conversation.to_server, server);
    lines_set_flow(server,
                   lines_backlog(bridge.client) > BACKLOG_BYTES ? LINES_PAUSED : LINES_READING);
    if (bridge.state != BRIDGE_SERVING || handshake == HANDSHAKE_REPEATING) {
        lines_set_flow(bridge.client, LINES_PAUSED);
    } else {
        lines_set_flow(bridge.client,
                       lines_backlog(server) > BACKLOG_BYTES ? LINES_THROTTLED : LINES_READING);
    }
    if (bridge.state == BRIDGE_FINISHING && lines_backlog(server) == 0) {
        lines_shut(server);
    }
}

int bridge_run(const struct wrap_spec *spec)
{
    static struct lines_observer client_observer = {on_client_line, on_client_end, on_fault};
    static struct lines_observer server_observer = {on_server_line, on_server_end, on_fault};
    static struct sandbox_watcher watcher = {on_change};
    uv_loop_t *const loop = uv_default_loop();
    /* Others may share these open files, as a shell shares its terminal. */
    const int flags[] = {fcntl(STDIN_FILENO, F_GETFL), fcntl(STDOUT_FILENO, F_GETFL)};

    bridge.state = BRIDGE_REPLACING;
    bridge.server = (struct wrapped){
        .spec = spec, .lines_observer = &server_observer, .on_settled = on_settled};
    bridge.client = lines_open(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                               fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), &client_observer);
    conversation_open(&bridge.conversation);
    diagnostics_open(on_diagnostics_read);
    uv_timer_init(loop, &bridge.timer);
    for (size_t index = 0; index < COUNT_OF(stop_signals); index++) {
        uv_signal_init(loop, &bridge.signals[index]);
        uv_signal_start(&bridge.signals[index], on_signal, stop_signals[index]);
    }
    start_server();
    sandbox_watch(spec->workspace->root.path, &watcher);
    for (steer(); bridge.state != BRIDGE_DONE; steer()) {
        if (bridge.settled) {
            follow_server();
        } else {
            uv_run(loop, UV_RUN_ONCE);
        }
    }
    sandbox_watch(spec->workspace->root.path, NULL);
    diagnostics_close();
    if (bridge.ended != NULL) {
        wrapped_report(bridge.ended);
        work_release(bridge.ended);
    }
    for (size_t index = 0; index < COUNT_OF(stop_signals); index++) {
        uv_close((uv_handle_t *)&bridge.signals[index], NULL);
    }
    uv_close((uv_handle_t *)&bridge.timer, NULL);
    conversation_close(&bridge.conversation);
    lines_close(bridge.client);
    fcntl(STDIN_FILENO, F_SETFL, flags[0]);
    fcntl(STDOUT_FILENO, F_SETFL, flags[1]);
    return bridge.status;
}
