#include "net/input_first.h"

#include <poll.h>
#include <stdbool.h>

enum {
    /* Two polls this far apart may have had a suspension between them. */
    GAP_MS = 50,
    /* Input that never ends must not starve the timers, so they wait for no longer than this. */
    POSTPONED_MS_MAX = 100,
    POSTPONED_POLLS_MAX = 64,
};

/* A postponed timer stays active, so that its owner can still stop, restart or close it. It is
 * recognized by this expiry time. */
static const uint64_t postponed_until = UINT64_MAX / 3;

static bool has_events(const uv_loop_t *loop)
{
    struct pollfd backend = {.fd = uv_backend_fd(loop), .events = POLLIN};
    return poll(&backend, 1, 0) > 0;
}

static uv_timer_t *active_timer(uv_handle_t *handle)
{
    return handle->type == UV_TIMER && uv_is_active(handle) ? (uv_timer_t *)handle : NULL;
}

/* Only uv_timer_again restarts a timer without being told its callback. It waits for the timer's
 * repeat interval, which must not be 0. */
static void restart(uv_timer_t *timer, uint64_t milliseconds)
{
    const uint64_t repeat = uv_timer_get_repeat(timer);
    uv_timer_set_repeat(timer, milliseconds);
    uv_timer_again(timer);
    uv_timer_set_repeat(timer, repeat);
}

static void postpone(uv_handle_t *handle, void *found)
{
    uv_timer_t *const timer = active_timer(handle);
    if (timer != NULL && uv_timer_get_due_in(timer) == 0) {
        restart(timer, postponed_until - uv_now(handle->loop));
        *(bool *)found = true;
    }
}

static void resume(uv_handle_t *handle, void *unused)
{
    uv_timer_t *const timer = active_timer(handle);
    (void)unused;
    if (timer != NULL && uv_timer_get_due_in(timer) == postponed_until - uv_now(handle->loop)) {
        restart(timer, 1);
    }
}

static void stay_awake(uv_idle_t *idle)
{
    (void)idle;
}

/* libuv calls this between each poll and the timers that follow it. */
static void on_check(uv_check_t *check)
{
    struct input_first *const order = check->data;
    uv_loop_t *const loop = check->loop;
    uv_update_time(loop);
    const uint64_t passed = uv_now(loop) - order->last_ms;
    if (uv_is_active((uv_handle_t *)&order->idle)) {
        if (++order->polls < POSTPONED_POLLS_MAX && passed < POSTPONED_MS_MAX && has_events(loop)) {
            return;
        }
        uv_idle_stop(&order->idle);
        uv_walk(loop, resume, NULL);
    } else if (passed >= GAP_MS && has_events(loop)) {
        bool found = false;
        uv_walk(loop, postpone, &found);
        if (found) {
            order->polls = 0;
            uv_idle_start(&order->idle, stay_awake);
        }
    }
    order->last_ms = uv_now(loop);
}

void input_first_open(struct input_first *order, uv_loop_t *loop)
{
    *order = (struct input_first){.last_ms = uv_now(loop)};
    uv_idle_init(loop, &order->idle);
    uv_check_init(loop, &order->check);
    order->check.data = order;
    uv_check_start(&order->check, on_check);
    uv_unref((uv_handle_t *)&order->check);
}
