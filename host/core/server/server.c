#include "host/core/server/server.h"

#include "host/base/config/notify.h"
#include "host/core/connectors/callback.h"
#include "host/core/connectors/credential.h"
#include "host/core/connectors/dispatch.h"
#include "host/core/connectors/state.h"
#include "host/core/server/watchdog.h"
#include "host/core/work/layer.h"
#include "host/core/work/stale_token.h"
#include "host/core/work/work.h"
#include "runtime/base/log.h"
#include "runtime/base/signals.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <uv.h>

/* A client sends SIGKILL 2 s after it asked. A tree has a second between SIGTERM and SIGKILL.
 * TREES_MS counts from the start of the drain, so trees get whatever time that did not use. */
enum { DRAIN_MS = 500, TREES_MS = 1600, STOP_MS = 300, WATCHDOG_MS = 1980 };

enum phase {
    PHASE_SERVING,
    PHASE_DRAINING,   /* Messages that were taken may still finish. */
    PHASE_CANCELLING, /* Trees are being ended, and their calls answered. */
    PHASE_GIVING_UP,  /* Calls that wait for something stuck are answered without it. */
    PHASE_STOPPING,   /* Connectors send what is due. */
    PHASE_DONE,
};

static struct {
    enum phase phase;
    struct connector *const *connectors;
    size_t count;
    uv_timer_t timer;
    uint64_t drain_start_ms;
    uint64_t turns;
    bool late; /* The phase's time is up. */
    atomic_bool asked;
    atomic_bool hurried;
    atomic_bool failed;
    atomic_int signal; /* The one that asked for the shutdown, or 0. */
} server;

static void ask(void)
{
    watchdog_arm(WATCHDOG_MS);
    server.asked = true;
    dispatch_wake();
}

static void on_signal(int signal)
{
    const int saved_error = errno;
    server.signal = signal;
    server.hurried = true;
    ask();
    errno = saved_error;
}

void server_shut_down(enum sonbal_result result)
{
    if (result != SONBAL_OK) {
        server.failed = true;
        server.hurried = true;
    }
    ask();
}

const struct connector_observer server_observer = {
    .on_shutdown_requested = server_shut_down,
    .on_stopped = dispatch_wake,
};

static void on_late(uv_timer_t *timer)
{
    (void)timer;
    server.late = true;
}

static bool connectors_have_stopped(void)
{
    bool stopped = true;
    for (size_t index = 0; index < server.count; index++) {
        const struct connector *const connector = server.connectors[index];
        if (connector->phase == CONNECTOR_STOPPING && server.late) {
            log_warning("the %s connector did not finish its stop in %d ms, so a reply may be "
                        "lost; its peer is not reading, or it never calls host->stopped",
                        connector->library.descriptor.name, STOP_MS);
        }
        stopped = stopped && connector->phase != CONNECTOR_STOPPING;
    }
    return stopped;
}

static bool phase_is_over(void)
{
    switch (server.phase) {
    case PHASE_SERVING:
        return server.asked;
    case PHASE_DRAINING:
        return server.late || server.hurried || dispatch_is_idle();
    case PHASE_CANCELLING:
        return server.late || (work_first_live() == NULL && dispatch_is_idle());
    case PHASE_GIVING_UP:
        return dispatch_is_idle();
    case PHASE_STOPPING:
        return connectors_have_stopped() || server.late;
    case PHASE_DONE:
        break;
    }
    return false;
}

static void enter(enum phase phase)
{
    const uint64_t now = uv_now(uv_default_loop());
    const uint64_t drained = now - server.drain_start_ms;
    const uint64_t limits[PHASE_DONE + 1] = {
        [PHASE_DRAINING] = DRAIN_MS,
        [PHASE_CANCELLING] = drained < TREES_MS ? TREES_MS - drained : 0,
        [PHASE_STOPPING] = STOP_MS,
    };
    server.phase = phase;
    server.late = false;
    uv_timer_start(&server.timer, on_late, limits[phase], 0);
    switch (phase) {
    case PHASE_SERVING:
        break;
    case PHASE_DRAINING:
        server.drain_start_ms = now;
        notify_stopping();
        dispatch_stop();
        break;
    case PHASE_CANCELLING:
        dispatch_refuse_queued();
        work_stop_all(dispatch_wake);
        break;
    case PHASE_GIVING_UP:
        if (work_first_live() != NULL) {
            log_warning("a command has not ended yet; its keeper goes on until it has");
        }
        work_give_up_all();
        dispatch_cancel_all();
        break;
    case PHASE_STOPPING:
        for (size_t index = 0; index < server.count; index++) {
            connector_stop(server.connectors[index]);
        }
        break;
    case PHASE_DONE:
        uv_stop(uv_default_loop());
        break;
    }
}

static void tell_layers_of_start(void)
{
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if ((*layer)->started != NULL) {
            (*layer)->started();
        }
    }
}

static void on_turn(void)
{
    /* The first turn reads what a client has sent already, and the second has answered it. */
    if (server.turns == 0) {
        dispatch_wake();
    } else if (server.turns == 1 && !server.asked) {
        tell_layers_of_start();
    }
    server.turns++;
    for (size_t index = 0; index < server.count; index++) {
        state_announce(server.connectors[index]);
    }
    while (phase_is_over()) {
        enter((enum phase)(server.phase + 1));
    }
}

static void announce_start(void)
{
    json_t *const names = json_array();
    for (size_t index = 0; index < server.count; index++) {
        json_array_append_new(names,
                              json_string(server.connectors[index]->library.descriptor.name));
    }
    stale_token_note_start();
    layers_announce("server_started", workspace_locked_root(),
                    json_pack("{s:s,s:o}", "version", SONBAL_VERSION, "connectors", names));
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if ((*layer)->serve != NULL) {
            (*layer)->serve();
        }
    }
}

static void announce_stop(void)
{
    const int signal = server.signal;
    const char *const cause = server.failed ? "failure" : signal != 0 ? "signal" : "connector";
    layers_announce(
        "server_stopped", workspace_locked_root(),
        json_pack("{s:s,s:o*}", "cause", cause, "signal",
                  signal != 0 ? json_sprintf("SIG%s", system_signal_name(signal)) : NULL));
}

int server_run(struct connector *const *connectors, size_t count, void (*on_started)(void))
{
    server.connectors = connectors;
    server.count = count;
    uv_timer_init(uv_default_loop(), &server.timer);
    notify_open();
    dispatch_open(on_turn);
    watchdog_open("sonbal: the shutdown did not finish in 2 s, so the server exits without it; a "
                  "connector blocks in a callback or in destroy, which its author must correct\n");
    signals_catch(on_signal);
    callback_watch();
    announce_start();
    size_t started = 0;
    while (started < count && !credential_was_refused() && connector_start(connectors[started])) {
        started++;
    }
    credential_close();
    if (started < count || credential_was_refused()) {
        dispatch_refuse_queued();
        server_shut_down(SONBAL_FAILED);
    } else {
        notify_ready();
        if (on_started != NULL) {
            on_started();
        }
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    announce_stop();
    while (started > 0) {
        connector_finish(connectors[--started]);
    }
    /* The loop turns again while the core closes, after the caller has freed these. */
    server.count = 0;
    watchdog_disarm();
    return server.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
