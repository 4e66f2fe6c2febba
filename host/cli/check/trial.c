#include "host/cli/check/trial.h"

#include "host/cli/check/footprint.h"
#include "host/cli/check/symbols.h"
#include "host/cli/doctor/diagnosis.h"
#include "host/core/server/core.h"
#include "host/core/server/server.h"
#include "runtime/base/offload.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { RUN_MS = 200 };

const char *const trial_step_names[] = {
    [TRIAL_LOAD] = "load", [TRIAL_START] = "start",     [TRIAL_RUN] = "run",
    [TRIAL_STOP] = "stop", [TRIAL_DESTROY] = "destroy", [TRIAL_UNLOAD] = "unload",
    [TRIAL_OVER] = "exit",
};

static struct {
    struct trial_progress *progress;
    struct diagnosis diagnosis;
    struct connector *connector;
    struct sonbal_connector original; /* The server calls the functions below in place of these. */
    struct footprint footprint;
    unsigned breaches;
    bool step_failed;
    atomic_bool gave_up;
    uv_timer_t timer;
} trial;

static void fail(const char *problem)
{
    trial.step_failed = true;
    diagnosis_report_problem(&trial.diagnosis, trial_step_names[trial.progress->step], problem);
}

/* Applies the rules that hold in every step, and goes on. `detail` is for a step that passed. */
static void advance(enum trial_step next, const char *detail)
{
    const int signal = footprint_changed_signal(&trial.footprint);
    if (signal != 0) {
        char *const problem =
            text_format("it changed how SIG%s is handled; leave signals to the host",
                        system_signal_name(signal));
        fail(problem);
        free(problem);
        struct footprint now;
        footprint_take(&now);
        memcpy(trial.footprint.handlers, now.handlers, sizeof now.handlers);
    }
    const unsigned breaches = trial.connector != NULL ? trial.connector->breaches : 0;
    if (breaches > trial.breaches) {
        trial.breaches = breaches;
        fail("it made a call that the header forbids; correct the one that the log names");
    }
    if (!trial.step_failed) {
        diagnosis_report(&trial.diagnosis, trial_step_names[trial.progress->step], SONBAL_CHECK_OK,
                         NULL, "%s", detail);
    }
    trial.step_failed = false;
    trial.progress->step = next;
}

static void on_shutdown_requested(enum sonbal_result result)
{
    if (result != SONBAL_OK) {
        trial.gave_up = true;
    }
    server_shut_down(result);
}

static void on_run_over(uv_timer_t *timer)
{
    (void)timer;
    server_shut_down(SONBAL_OK);
}

static enum sonbal_result watch_start(const struct sonbal_host *host,
                                      const struct sonbal_settings *settings, void **state)
{
    footprint_take(&trial.footprint); /* The server has just set up its own signals. */
    const enum sonbal_result result = trial.original.start(host, settings, state);
    if (result != SONBAL_OK) {
        fail("start failed; correct what the connector has logged, and have it log any failure");
        return result;
    }
    advance(TRIAL_RUN, "it started");
    uv_update_time(uv_default_loop());
    uv_timer_init(uv_default_loop(), &trial.timer);
    uv_timer_start(&trial.timer, on_run_over, RUN_MS, 0);
    return result;
}

static void watch_stop(void *state)
{
    uv_timer_stop(&trial.timer);
    if (trial.gave_up) {
        fail("it asked for a shutdown because of a failure; correct what it has logged");
    }
    advance(TRIAL_STOP, "it kept the rules while the loop ran");
    if (trial.original.stop != NULL) {
        trial.original.stop(state);
    } else {
        trial.connector->host.stopped(&trial.connector->host);
    }
}

static void watch_destroy(void *state)
{
    if (trial.connector->phase != CONNECTOR_STOPPED) {
        fail("the stop never finished; call host->stopped within 300 ms, or leave stop out");
    }
    advance(TRIAL_DESTROY, "it stopped in time");
    if (trial.original.destroy != NULL) {
        trial.original.destroy(state);
    }
}

static void check_exports(const char *path)
{
    struct strings names = {0};
    const bool listed = symbols_exported(path, &names);
    if (!listed && errno != 0) {
        diagnosis_report(&trial.diagnosis, "exports", SONBAL_CHECK_WARNING, "check it again",
                         "they cannot be read: %s", strerror(errno));
    } else if (!listed || names.count == 0) {
        diagnosis_report(&trial.diagnosis, "exports", SONBAL_CHECK_WARNING,
                         "keep the section headers when stripping it", "they cannot be listed");
    } else if (names.count > 1) {
        diagnosis_report(&trial.diagnosis, "exports", SONBAL_CHECK_WARNING,
                         "make them static, or compile with -fvisibility=hidden",
                         "it has %zu besides sonbal_connector, such as %s", names.count - 1,
                         names.items[strcmp(names.items[0], "sonbal_connector") == 0]);
    } else {
        diagnosis_report(&trial.diagnosis, "exports", SONBAL_CHECK_OK, NULL, "only %s",
                         names.items[0]);
    }
    strings_free(&names);
}

static bool load(const char *wanted)
{
    static struct connector_observer observer;
    observer = server_observer;
    observer.on_shutdown_requested = on_shutdown_requested;
    char *problem = core_open();
    if (problem == NULL) {
        /* The host's workers start at their first task, and must not pass for the connector's. */
        offload_prepare();
        footprint_take(&trial.footprint);
        trial.connector = connector_load(wanted, &observer, &problem);
    }
    if (problem != NULL) {
        fail(problem);
        free(problem);
        return false;
    }
    struct library *const library = &trial.connector->library;
    char *const detail = text_format("%s, for ABI version %u, from %s", library->descriptor.name,
                                     library->descriptor.abi_version, library->path);
    advance(TRIAL_START, detail);
    free(detail);
    check_exports(library->path);
    trial.original = library->descriptor;
    library->descriptor.start = watch_start;
    library->descriptor.stop = watch_stop;
    library->descriptor.destroy = watch_destroy;
    return true;
}

/* After destroy, or after a start that failed. */
static void unload(void)
{
    const unsigned descriptors = footprint_new_descriptors(&trial.footprint);
    if (descriptors > 0) {
        diagnosis_report(&trial.diagnosis, trial_step_names[trial.progress->step],
                         SONBAL_CHECK_WARNING, "close each in destroy, and when start fails",
                         "descriptors were left open: %u", descriptors);
    }
    if (footprint_has_new_threads(&trial.footprint)) {
        fail("a thread was left running; join each in destroy, and when start fails");
        return; /* Its code must stay. */
    }
    advance(TRIAL_UNLOAD, "it returned in time, and left no thread");
    library_close(&trial.connector->library);
    advance(TRIAL_OVER, "it was unloaded");
}

int trial_run(const char *wanted, struct trial_progress *progress)
{
    trial.progress = progress;
    const bool loaded = load(wanted);
    if (loaded) {
        server_run(&trial.connector, 1, NULL);
    }
    core_close();
    if (loaded) {
        unload();
    }
    progress->step = TRIAL_OVER;
    return trial.diagnosis.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
