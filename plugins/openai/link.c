#include "link.h"

enum {
    CONNECT_MS = 4000,
    STAGE_MS = 10000,
    /* A router may have forgotten a connection that was idle for longer, and would not say so. It
     * is checked at the next call, since a timer would wake an idle server. */
    IDLE_MAX_MS = 55000,
};

static void try_next_address(struct link *link, const char *cause);

void link_close(struct link *link)
{
    if (link->lookup->waiter == &link->timer) {
        link->lookup->finished = NULL;
    }
    uv_timer_stop(&link->timer);
    transfer_close(link->transfer);
    link->transfer = NULL;
    link->state = LINK_CLOSED;
}

static void fail(struct link *link, const char *cause)
{
    link_close(link);
    link->finished(link->owner, &(struct outcome){.stage = link->stage, .cause = cause});
}

static void on_timeout(uv_timer_t *timer)
{
    struct link *const link = timer->data;
    if (link->stage == STAGE_CONNECT) {
        try_next_address(link, "timed out");
    } else {
        fail(link, "timed out");
    }
}

static void on_progress(void *owner, enum stage stage)
{
    struct link *const link = owner;
    const uint64_t now = net_now();
    const uint64_t left = link->give_up_at > now ? link->give_up_at - now : 0;
    const uint64_t patience = stage == STAGE_HTTP      ? link->request.quiet_ms
                              : stage == STAGE_CONNECT ? CONNECT_MS
                                                       : STAGE_MS;
    if (stage == STAGE_HTTP && link->stage != STAGE_HTTP) {
        lookup_prefer(link->lookup, &link->addresses.each[link->tried - 1]);
    }
    link->stage = stage;
    uv_timer_start(&link->timer, on_timeout, left < patience ? left : patience, 0);
}

static void on_addresses(uv_timer_t *timer)
{
    struct link *const link = timer->data;
    link->addresses = link->lookup->known;
    link->tried = 0;
    try_next_address(link, link->lookup->cause);
}

static void dial(struct link *link)
{
    struct lookup *const lookup = link->lookup;
    link_close(link);
    link->state = LINK_CALLING;
    on_progress(link, STAGE_LOOKUP);
    if (lookup_refresh(lookup) && lookup->known.count == 0) {
        lookup->finished = on_addresses;
        lookup->waiter = &link->timer;
    } else {
        uv_timer_start(&link->timer, on_addresses, 0, 0);
    }
}

static void on_finished(void *owner, const struct outcome *outcome, bool reusable)
{
    struct link *const link = owner;
    if (outcome->stale && outcome->stage < STAGE_HTTP) {
        dial(link); /* The service closed it while it was idle, and nothing has been sent. */
    } else if (outcome->stage == STAGE_CONNECT) {
        try_next_address(link, outcome->cause);
    } else {
        uv_timer_stop(&link->timer);
        link->state = LINK_IDLE;
        link->idle_since = net_now();
        if (!reusable) {
            link_close(link);
        }
        link->finished(link->owner, outcome);
    }
}

static void on_hung_up(void *owner)
{
    link_close(owner);
}

static void try_next_address(struct link *link, const char *cause)
{
    static const struct transfer_events events = {on_progress, on_finished, on_hung_up};
    if (link->tried == link->addresses.count) {
        fail(link, cause);
        return;
    }
    transfer_close(link->transfer);
    link->transfer =
        transfer_open(link->lookup, &link->addresses.each[link->tried++], &events, link);
    on_progress(link, STAGE_CONNECT);
    if (link->transfer != NULL) {
        transfer_send(link->transfer, &link->request);
    } else {
        fail(link, "libcurl is out of memory, or lacks an option");
    }
}

void link_init(struct link *link, struct lookup *lookup, link_fn *finished, void *owner)
{
    *link =
        (struct link){.finished = finished, .owner = owner, .lookup = lookup, .timer.data = link};
    uv_timer_init(net_loop_uv(lookup->loop), &link->timer);
}

void link_call(struct link *link, const struct service_request *request)
{
    const uint64_t now = net_now();
    link->request = *request;
    link->give_up_at = now + request->total_ms;
    if (link->state == LINK_IDLE && now - link->idle_since <= IDLE_MAX_MS) {
        link->state = LINK_CALLING;
        on_progress(link, STAGE_HTTP);
        transfer_send(link->transfer, request);
    } else {
        dial(link);
    }
}
