#include "host/core/connectors/watch.h"

#include "host/core/connectors/callback.h"
#include "host/core/connectors/handles.h"
#include "host/core/connectors/misuse.h"
#include "net/handle.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <uv.h>

enum { WATCHES_MAX = 4096, TIMERS_MAX = 4096, ALL_EVENTS = SONBAL_READABLE | SONBAL_WRITABLE };

/* A watch or a timer. A file that the kernel cannot poll is always ready, and gets `idle`. */
struct source {
    struct handle handle;
    union {
        uv_handle_t any;
        uv_poll_t poll;
        uv_idle_t idle;
        uv_timer_t timer;
    } loop;
    int descriptor;
    unsigned events;
    sonbal_watch_fn *ready;
    sonbal_timer_fn *expired;
    void *context;
};

static enum sonbal_result check_caller(struct connector *connector, const char *function)
{
    if (!connector_on_loop_thread()) {
        return connector_breach(connector, SONBAL_WRONG_THREAD, function,
                                "it was called from another thread; call it from the loop thread");
    }
    return connector_is_live(connector) ? SONBAL_OK
                                        : connector_breach(connector, SONBAL_INVALID, function,
                                                           "it works only from start to destroy");
}

static enum sonbal_result find(const struct sonbal_host *host, const char *function,
                               enum handle_kind kind, uint64_t number, struct source **source)
{
    struct connector *const connector = connector_of(host);
    const enum sonbal_result result = check_caller(connector, function);
    if (result != SONBAL_OK) {
        return result;
    }
    handles_lock();
    struct handle *const handle = handle_find(number, kind, connector);
    handles_unlock();
    if (handle == NULL) {
        connector_breach(connector, SONBAL_STALE, function,
                         "the handle is stale; use each only until it is closed or has expired");
        return SONBAL_STALE;
    }
    *source = CONTAINER_OF(handle, struct source, handle);
    return SONBAL_OK;
}

static uint64_t add(struct source *source, enum handle_kind kind, struct connector *connector)
{
    ++*(kind == HANDLE_WATCH ? &connector->watches : &connector->timers);
    handles_lock();
    handle_add(&source->handle, kind, connector);
    handles_unlock();
    return source->handle.number;
}

static void end(struct source *source)
{
    struct connector *const connector = source->handle.owner;
    --*(source->handle.kind == HANDLE_WATCH ? &connector->watches : &connector->timers);
    handles_lock();
    handle_remove(&source->handle);
    handles_unlock();
    net_close_and_free(&source->loop.any, source);
}

static void tell_ready(const struct source *source, unsigned events)
{
    callback_enter(source->handle.owner, "a watch's function");
    source->ready(source->context, events);
    callback_leave();
}

static void on_idle(uv_idle_t *idle)
{
    const struct source *const source = CONTAINER_OF(idle, struct source, loop);
    tell_ready(source, source->events);
}

static void on_poll(uv_poll_t *poll, int status, int found);

static void arm(struct source *source)
{
    if (source->loop.any.type == UV_POLL) {
        uv_poll_start(&source->loop.poll,
                      ((source->events & SONBAL_READABLE) != 0 ? UV_READABLE : 0) |
                          ((source->events & SONBAL_WRITABLE) != 0 ? UV_WRITABLE : 0),
                      on_poll);
    } else if (source->events != 0) {
        uv_idle_start(&source->loop.idle, on_idle);
    } else {
        uv_idle_stop(&source->loop.idle);
    }
}

static void on_poll(uv_poll_t *poll, int status, int found)
{
    struct source *const source = CONTAINER_OF(poll, struct source, loop);
    unsigned events = ((found & UV_READABLE) != 0 ? SONBAL_READABLE : 0U) |
                      ((found & UV_WRITABLE) != 0 ? SONBAL_WRITABLE : 0U);
    if (status != 0) {
        /* libuv stops a watch after an error. */
        arm(source);
        events = ALL_EVENTS;
    }
    if ((events & source->events) != 0) {
        tell_ready(source, events & source->events);
    }
}

static bool attach(struct source *source, int descriptor)
{
    struct stat status;
    const int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || fstat(descriptor, &status) != 0) {
        return false;
    }
    const int error = S_ISREG(status.st_mode)
                          ? UV_EPERM
                          : uv_poll_init(uv_default_loop(), &source->loop.poll, descriptor);
    /* libuv has made it non-blocking, which others who share the open file would notice. */
    fcntl(descriptor, F_SETFL, flags);
    if (error == UV_EPERM || error == UV_ENODEV) {
        return uv_idle_init(uv_default_loop(), &source->loop.idle) == 0;
    }
    return error == 0;
}

/* libuv notices only while the first watch waits for something, and else would starve one. */
static bool is_watched(const struct connector *connector, int descriptor)
{
    size_t position = 0;
    const struct handle *handle = NULL;
    handles_lock();
    while ((handle = handle_next(HANDLE_WATCH, connector, &position)) != NULL &&
           CONTAINER_OF(handle, struct source, handle)->descriptor != descriptor) {
    }
    handles_unlock();
    return handle != NULL;
}

static enum sonbal_result watch_open(const struct sonbal_host *host, int descriptor,
                                     unsigned events, sonbal_watch_fn *ready, void *context,
                                     sonbal_watch *watch)
{
    struct connector *const connector = connector_of(host);
    const enum sonbal_result result = check_caller(connector, "watch_open");
    if (result != SONBAL_OK || connector->watches >= WATCHES_MAX) {
        return result != SONBAL_OK ? result : SONBAL_BUSY;
    }
    if (ready == NULL || watch == NULL || events > ALL_EVENTS) {
        return connector_breach(connector, SONBAL_INVALID, "watch_open",
                                "it needs known events, a function and a place for the handle");
    }
    if (is_watched(connector, descriptor)) {
        return connector_breach(connector, SONBAL_INVALID, "watch_open",
                                "the descriptor has a watch already; use watch_update, and close "
                                "each watch before its descriptor");
    }
    struct source *const source = memory_allocate(sizeof *source);
    *source = (struct source){
        .descriptor = descriptor, .events = events, .ready = ready, .context = context};
    if (!attach(source, descriptor)) {
        free(source);
        return SONBAL_FAILED;
    }
    *watch = add(source, HANDLE_WATCH, connector);
    arm(source);
    return SONBAL_OK;
}

static enum sonbal_result watch_update(const struct sonbal_host *host, sonbal_watch watch,
                                       unsigned events)
{
    struct source *source = NULL;
    if (events > ALL_EVENTS) {
        return connector_breach(connector_of(host), SONBAL_INVALID, "watch_update",
                                "an event is unknown; give enum sonbal_event bits");
    }
    const enum sonbal_result result = find(host, "watch_update", HANDLE_WATCH, watch, &source);
    if (result == SONBAL_OK && source->events != events) {
        source->events = events;
        arm(source);
    }
    return result;
}

static enum sonbal_result find_and_end(const struct sonbal_host *host, const char *function,
                                       enum handle_kind kind, uint64_t number)
{
    struct source *source = NULL;
    const enum sonbal_result result = find(host, function, kind, number, &source);
    if (result == SONBAL_OK) {
        end(source);
    }
    return result;
}

static enum sonbal_result watch_close(const struct sonbal_host *host, sonbal_watch watch)
{
    return find_and_end(host, "watch_close", HANDLE_WATCH, watch);
}

static void on_timer(uv_timer_t *timer)
{
    struct source *const source = CONTAINER_OF(timer, struct source, loop);
    end(source);
    callback_enter(source->handle.owner, "a timer's function");
    source->expired(source->context);
    callback_leave();
}

static enum sonbal_result timer_start(const struct sonbal_host *host, uint64_t milliseconds,
                                      sonbal_timer_fn *expired, void *context, sonbal_timer *timer)
{
    struct connector *const connector = connector_of(host);
    const enum sonbal_result result = check_caller(connector, "timer_start");
    if (result != SONBAL_OK || connector->timers >= TIMERS_MAX) {
        return result != SONBAL_OK ? result : SONBAL_BUSY;
    }
    if (expired == NULL) {
        return connector_breach(connector, SONBAL_INVALID, "timer_start", "it needs a function");
    }
    struct source *const source = memory_allocate(sizeof *source);
    *source = (struct source){.expired = expired, .context = context};
    uv_timer_init(uv_default_loop(), &source->loop.timer);
    /* The loop's clock stands still in a callback, and is cut to whole milliseconds. The one more
     * also keeps a timer of 0 that starts itself again from holding libuv in its timers. */
    uv_update_time(uv_default_loop());
    uv_timer_start(&source->loop.timer, on_timer, milliseconds + (milliseconds < UINT64_MAX), 0);
    const uint64_t number = add(source, HANDLE_TIMER, connector);
    if (timer != NULL) {
        *timer = number;
    }
    return SONBAL_OK;
}

static enum sonbal_result timer_cancel(const struct sonbal_host *host, sonbal_timer timer)
{
    return find_and_end(host, "timer_cancel", HANDLE_TIMER, timer);
}

void watch_fill_table(struct sonbal_host *host)
{
    host->watch_open = watch_open;
    host->watch_update = watch_update;
    host->watch_close = watch_close;
    host->timer_start = timer_start;
    host->timer_cancel = timer_cancel;
}

static void end_all(enum handle_kind kind, const struct connector *connector)
{
    for (size_t position = 0;;) {
        handles_lock();
        struct handle *const handle = handle_next(kind, connector, &position);
        handles_unlock();
        if (handle == NULL) {
            return;
        }
        end(CONTAINER_OF(handle, struct source, handle));
    }
}

void watch_forget(const struct connector *connector)
{
    end_all(HANDLE_WATCH, connector);
    end_all(HANDLE_TIMER, connector);
}
