/* A loaded connector, and the host's side of its life cycle. */
#ifndef HOST_CORE_CONNECTORS_CONNECTOR_H
#define HOST_CORE_CONNECTORS_CONNECTOR_H

#include "host/base/config/document.h"
#include "host/core/connectors/library.h"
#include "host/core/work/origin.h"

#include <stdatomic.h>

enum connector_phase {
    CONNECTOR_LOADED,
    CONNECTOR_DIAGNOSING,
    CONNECTOR_STARTING,
    CONNECTOR_RUNNING,
    CONNECTOR_STOPPING,
    CONNECTOR_STOPPED,
    CONNECTOR_FINISHED, /* Destroyed, diagnosed, or it failed to start. */
};

struct connector;

/* What a connector asks of whoever runs it. The first two can be called on any thread. */
struct connector_observer {
    void (*on_shutdown_requested)(enum sonbal_result result);
    void (*on_stopped)(void);
    /* During a diagnosis, which also gets rejected settings in this way, with the cure in `detail`.
     */
    void (*on_report)(const struct connector *connector, const char *step,
                      enum sonbal_verdict verdict, const char *detail, const char *cure);
};

/* What it last reported; see state.h. The first three need the lock in handles.h. */
struct connector_state {
    enum sonbal_state kind;
    char detail[512];
    int64_t since;
    atomic_bool is_unannounced;
    unsigned events; /* How many changes were announced in the current minute. */
    uint64_t minute_ends_ms;
};

struct connector {
    struct sonbal_host host;
    struct library library;
    struct document config;
    json_t *values;    /* That file's members, with the flags laid over them. */
    json_t *overrides; /* Each key that a flag has set, to that flag. */
    struct sonbal_settings settings;
    const struct connector_observer *observer;
    struct connector *previous; /* The one loaded before it. */
    void *state;
    _Atomic enum connector_phase phase;
    atomic_uint breaches; /* How often it has broken a rule of the SDK. */
    atomic_uint blocks;   /* How often a callback has held up the loop. */
    bool is_checked;      /* It runs under `sonbal connectors check`. */
    struct connector_state reported;

    /* Guarded by the lock in handles.h. */
    unsigned clients;
    size_t unanswered_bytes;
    bool counts_unread;     /* It has called count_unread. */
    ptrdiff_t unread_bytes; /* The sum of those calls. */
    /* The loop thread's own. */
    unsigned watches;
    unsigned timers;
    struct origin latest; /* Of the latest message that it submitted. */
};

/* Loads a connector and its NAME.json. Gives NULL, and a problem that the caller frees. Blocks. */
struct connector *connector_load(const char *wanted, const struct connector_observer *observer,
                                 char **problem);

/* The one that was loaded last, or NULL; follow `previous`. */
const struct connector *connector_latest(void);

/* Sets a key of the configuration from `flag`, and takes the reference to `value`. */
void connector_override(struct connector *connector, const char *key, const char *flag,
                        json_t *value);

/* Returns false, after logging, if it did not start. dispatch_open must have been called. */
bool connector_start(struct connector *connector);

/* Runs the connector's own diagnosis, if it has one. */
void connector_diagnose(struct connector *connector);

/* Asks a running connector to stop. Its phase says when it has. */
void connector_stop(struct connector *connector);

/* Destroys one that started, and closes what it left open. The struct and the code stay, because a
 * thread that it failed to join may still use them. */
void connector_finish(struct connector *connector);

#endif
