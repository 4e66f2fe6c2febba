#include "host/cli/check/lifecycle_check.h"

#include "host/base/json/value.h"
#include "host/cli/check/loan.h"
#include "host/cli/check/process_snapshot.h"
#include "host/cli/check/symbols.h"
#include "host/cli/doctor/diagnosis.h"
#include "host/core/connectors/credential.h"
#include "host/core/connectors/state.h"
#include "host/core/server/core.h"
#include "host/core/server/server.h"
#include "host/core/work/layer.h"
#include "runtime/base/offload.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { SETTLE_MS = 200, BEAT_MS = 50 };

const char *const lifecycle_step_names[] = {
    [LIFECYCLE_LOAD] = "load", [LIFECYCLE_START] = "start",     [LIFECYCLE_RUN] = "run",
    [LIFECYCLE_STOP] = "stop", [LIFECYCLE_DESTROY] = "destroy", [LIFECYCLE_UNLOAD] = "unload",
    [LIFECYCLE_OVER] = "exit",
};

static struct {
    struct lifecycle_progress *progress;
    struct diagnosis diagnosis;
    struct connector *connector;
    struct sonbal_connector original; /* The server calls the functions below in place of these. */
    struct process_snapshot snapshot;
    unsigned breaches;
    unsigned blocks;
    bool step_failed;
    atomic_bool gave_up;
    uv_timer_t timer;
} lifecycle;

static void fail(const char *problem)
{
    lifecycle.step_failed = true;
    diagnosis_report_problem(&lifecycle.diagnosis, lifecycle_step_names[lifecycle.progress->step],
                             problem);
}

/* Applies the rules that hold in every step, and goes on. `detail` is for a step that passed. */
static void advance(enum lifecycle_step next, const char *detail)
{
    const int signal = process_snapshot_changed_signal(&lifecycle.snapshot);
    if (signal != 0) {
        char *const problem =
            text_format("it changed how SIG%s is handled; leave signals to the host",
                        system_signal_name(signal));
        fail(problem);
        free(problem);
        struct process_snapshot now;
        process_snapshot_take(&now);
        memcpy(lifecycle.snapshot.handlers, now.handlers, sizeof now.handlers);
    }
    const unsigned breaches = lifecycle.connector != NULL ? lifecycle.connector->breaches : 0;
    if (breaches > lifecycle.breaches) {
        lifecycle.breaches = breaches;
        fail("it made a call that the header forbids; correct the one that the log names");
    }
    const unsigned blocks = lifecycle.connector != NULL ? lifecycle.connector->blocks : 0;
    if (blocks > lifecycle.blocks) {
        lifecycle.blocks = blocks;
        fail("it blocked the loop thread, in the callback that the log names; wait with a watch, a "
             "timer or a thread");
    }
    if (loan_was_abused()) {
        fail("it used an output, its body or its session_id after the callback had returned; copy "
             "what is needed inside the callback");
    }
    if (!lifecycle.step_failed) {
        diagnosis_report(&lifecycle.diagnosis, lifecycle_step_names[lifecycle.progress->step],
                         SONBAL_CHECK_OK, NULL, "%s", detail);
    }
    lifecycle.step_failed = false;
    lifecycle.progress->step = next;
}

static void on_shutdown_requested(enum sonbal_result result)
{
    if (result != SONBAL_OK) {
        lifecycle.gave_up = true;
    }
    server_shut_down(result);
}

static void on_beat(uv_timer_t *timer)
{
    struct lifecycle_progress *const progress = lifecycle.progress;
    (void)timer;
    progress->beats++;
    if (progress->driver == DRIVER_AWAITED) {
        json_t *const state = state_describe(lifecycle.connector);
        snprintf(progress->connector_status, sizeof progress->connector_status, "%s",
                 value_member(state, "detail", ""));
        json_decref(state);
        progress->driver = DRIVER_DUE;
    } else if (progress->driver > DRIVER_RUNNING) {
        server_shut_down(SONBAL_OK);
    }
}

static void lend_reply(void *state, const struct sonbal_output *reply)
{
    lifecycle.progress->replies++;
    lifecycle.original.on_reply(state, loan_begin(reply));
    loan_end();
}

static void lend_notification(void *state, const struct sonbal_output *notification)
{
    lifecycle.original.on_notification(state, loan_begin(notification));
    loan_end();
}

/* Whatever reaches a connector under check, real or not, must have no effect on the machine. */
static void refuse_work(struct work *work)
{
    work_refuse(work, "execution_failed",
                "this is `sonbal connectors check`, which runs no command and reads no file; "
                "connect to a real server");
}

static enum sonbal_result watch_start(const struct sonbal_host *host,
                                      const struct sonbal_settings *settings, void **state)
{
    process_snapshot_take(&lifecycle.snapshot); /* The server has just set up its own signals. */
    const enum sonbal_result result = lifecycle.original.start(host, settings, state);
    if (result != SONBAL_OK) {
        fail("start failed; correct what the connector has logged, and have it log any failure");
        return result;
    }
    advance(LIFECYCLE_RUN, "it started");
    uv_update_time(uv_default_loop());
    uv_timer_init(uv_default_loop(), &lifecycle.timer);
    uv_timer_start(&lifecycle.timer, on_beat, SETTLE_MS, BEAT_MS);
    return result;
}

static void watch_stop(void *state)
{
    uv_timer_stop(&lifecycle.timer);
    if (lifecycle.gave_up) {
        fail("it asked for a shutdown because of a failure; correct what it has logged");
    }
    advance(LIFECYCLE_STOP, lifecycle.progress->replies > 0
                                ? "it kept the rules while the loop ran"
                                : "it kept the rules, but had no traffic, which --driver can send");
    if (lifecycle.original.stop != NULL) {
        lifecycle.original.stop(state);
    } else {
        lifecycle.connector->host.stopped(&lifecycle.connector->host);
    }
}

static void watch_destroy(void *state)
{
    if (lifecycle.connector->phase != CONNECTOR_STOPPED) {
        fail("the stop never finished; call host->stopped within 300 ms, or leave stop out");
    }
    advance(LIFECYCLE_DESTROY, "it stopped in time");
    if (lifecycle.original.destroy != NULL) {
        lifecycle.original.destroy(state);
    }
}

static void check_exports(const char *path)
{
    struct strings names = {0};
    const bool listed = symbols_exported(path, &names);
    if (!listed && errno != 0) {
        diagnosis_report(&lifecycle.diagnosis, "exports", SONBAL_CHECK_WARNING, "check it again",
                         "they cannot be read: %s", strerror(errno));
    } else if (!listed || names.count == 0) {
        diagnosis_report(&lifecycle.diagnosis, "exports", SONBAL_CHECK_WARNING,
                         "keep the section headers when stripping it", "they cannot be listed");
    } else if (names.count > 1) {
        diagnosis_report(&lifecycle.diagnosis, "exports", SONBAL_CHECK_WARNING,
                         "make them static, or compile with -fvisibility=hidden",
                         "it has %zu besides sonbal_connector, such as %s", names.count - 1,
                         names.items[strcmp(names.items[0], "sonbal_connector") == 0]);
    } else {
        diagnosis_report(&lifecycle.diagnosis, "exports", SONBAL_CHECK_OK, NULL, "only %s",
                         names.items[0]);
    }
    strings_free(&names);
}

static bool load(const char *wanted)
{
    static const struct layer refusing_layer = {.admit = refuse_work};
    static const struct layer *const layers[] = {&refusing_layer, NULL};
    static struct connector_observer observer;
    layers_use(layers);
    observer = server_observer;
    observer.on_shutdown_requested = on_shutdown_requested;
    char *problem = core_open();
    if (problem == NULL) {
        /* The host's workers start at their first task, and must not pass for the connector's. */
        offload_prepare();
        process_snapshot_take(&lifecycle.snapshot);
        lifecycle.connector = connector_load(wanted, &observer, &problem);
    }
    problem = problem != NULL ? problem : credential_assign(&lifecycle.connector, 1, true);
    if (problem != NULL) {
        fail(problem);
        free(problem);
        return false;
    }
    struct library *const library = &lifecycle.connector->library;
    char *const detail = text_format("%s, for ABI version %u, from %s", library->descriptor.name,
                                     library->descriptor.abi_version, library->path);
    advance(LIFECYCLE_START, detail);
    free(detail);
    check_exports(library->path);
    lifecycle.original = library->descriptor;
    lifecycle.connector->is_checked = true;
    library->descriptor.start = watch_start;
    library->descriptor.on_reply = lend_reply;
    if (lifecycle.original.on_notification != NULL) {
        library->descriptor.on_notification = lend_notification;
    }
    library->descriptor.stop = watch_stop;
    library->descriptor.destroy = watch_destroy;
    return true;
}

/* After destroy, or after a start that failed. */
static void unload(void)
{
    const unsigned descriptors = process_snapshot_new_descriptors(&lifecycle.snapshot);
    if (descriptors > 0) {
        diagnosis_report(&lifecycle.diagnosis, lifecycle_step_names[lifecycle.progress->step],
                         SONBAL_CHECK_WARNING, "close each in destroy, and when start fails",
                         "descriptors were left open: %u", descriptors);
    }
    if (process_snapshot_has_new_threads(&lifecycle.snapshot)) {
        fail("a thread was left running; join each in destroy, and when start fails");
        return; /* Its code must stay. */
    }
    advance(LIFECYCLE_UNLOAD, "it returned in time, and left no thread");
    library_close(&lifecycle.connector->library);
    advance(LIFECYCLE_OVER, "it was unloaded");
}

int lifecycle_check_run(const char *wanted, struct lifecycle_progress *progress)
{
    lifecycle.progress = progress;
    const bool loaded = load(wanted);
    if (loaded) {
        server_run(&lifecycle.connector, 1, NULL);
    }
    if (credential_was_refused()) {
        lifecycle.diagnosis.failed = true;
    }
    core_close();
    if (loaded) {
        unload();
    }
    progress->step = LIFECYCLE_OVER;
    return lifecycle.diagnosis.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
