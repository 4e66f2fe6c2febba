#include "runtime/base/offload.h"

#include "runtime/base/abort_guard.h"
#include "runtime/base/memory.h"

enum { RETRY_PAUSE_MS = 20 };

static unsigned unreleased;

static void on_paused(uv_timer_t *timer);

static void run(uv_work_t *work)
{
    struct offload *const offload = CONTAINER_OF(work, struct offload, work);
    offload->run(offload);
}

static void report(struct offload *offload, bool timed_out)
{
    if (offload->done != NULL) {
        offload->done(offload, timed_out);
    }
}

static void on_closed(uv_handle_t *timer)
{
    struct offload *const offload = CONTAINER_OF(timer, struct offload, timer);
    unreleased--;
    offload->release(offload);
}

static void on_ran(uv_work_t *work, int status)
{
    struct offload *const offload = CONTAINER_OF(work, struct offload, work);
    const bool in_time = uv_is_active((uv_handle_t *)&offload->timer);
    (void)status;
    if (in_time && offload->retry && uv_now(uv_default_loop()) < offload->retry_until_ms) {
        offload->timeout_ms = uv_timer_get_due_in(&offload->timer);
        uv_timer_start(&offload->timer, on_paused, RETRY_PAUSE_MS, 0);
        offload->timeout_ms -= size_min(offload->timeout_ms, RETRY_PAUSE_MS);
        return;
    }
    uv_close((uv_handle_t *)&offload->timer, on_closed);
    if (in_time) {
        report(offload, false);
    }
}

static void on_timeout(uv_timer_t *timer)
{
    struct offload *const offload = CONTAINER_OF(timer, struct offload, timer);
    uv_cancel((uv_req_t *)&offload->work);
    report(offload, true);
}

static void enqueue(struct offload *offload)
{
    offload->retry = false;
    uv_timer_start(&offload->timer, on_timeout, offload->timeout_ms, 0);
    uv_queue_work(uv_default_loop(), &offload->work, run, on_ran);
}

static void on_paused(uv_timer_t *timer)
{
    enqueue(CONTAINER_OF(timer, struct offload, timer));
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

static bool start_threads(void)
{
    static uv_work_t work;
    return uv_queue_work(uv_default_loop(), &work, do_nothing, NULL) == 0;
}

void offload_prepare(void)
{
    static bool prepared;
    if (!prepared) {
        prepared = true;
        abort_guard_run(start_threads, "sonbal: cannot start threads; end some of this user's "
                                       "processes, or raise the limits on processes and memory\n");
    }
}

bool offload_start(struct offload *offload, uint64_t timeout_ms)
{
    if (unreleased >= OFFLOAD_MAX) {
        return false;
    }
    offload_prepare();
    unreleased++;
    /* The loop's clock stands still while the loop does not run, as at a question to the user. */
    uv_update_time(uv_default_loop());
    uv_timer_init(uv_default_loop(), &offload->timer);
    offload->timeout_ms = timeout_ms;
    offload->retry_until_ms = uv_now(uv_default_loop()) + timeout_ms / 2;
    enqueue(offload);
    return true;
}

void offload_perform(struct offload *offload, uint64_t timeout_ms)
{
    if (!offload_start(offload, timeout_ms)) {
        report(offload, true);
        offload->release(offload);
    }
}

bool offload_pending(void)
{
    return unreleased > 0;
}
