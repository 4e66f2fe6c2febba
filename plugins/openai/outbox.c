#include "outbox.h"

#include "retry.h"

#include <string.h>

enum { QUIET_MS = 10000, GIVE_UP_MS = 10 * 60 * 1000, REPLY_LIMIT = 1024 * 1024 };

static const struct backoff backoff = {.first_ms = 100, .most_ms = 5000};

/* An open connection if one is free, so that a quiet server keeps to one. */
static struct lane *free_lane(struct outbox *outbox)
{
    struct lane *closed = NULL;
    for (struct lane *lane = outbox->lanes; lane < outbox->lanes + OUTBOX_LANES; lane++) {
        if (lane->link.state == LINK_IDLE) {
            return lane;
        }
        if (lane->link.state == LINK_CLOSED && closed == NULL) {
            closed = lane;
        }
    }
    return closed;
}

static void dispatch(void *owner)
{
    struct outbox *const outbox = owner;
    struct delivery *delivery;
    struct lane *lane;
    while ((delivery = TAILQ_FIRST(&outbox->queue)) != NULL && (lane = free_lane(outbox)) != NULL) {
        TAILQ_REMOVE(&outbox->queue, delivery, place);
        delivery->state = DELIVERY_SENDING;
        delivery->lane = lane;
        lane->delivery = delivery;
        link_call(&lane->link, &(struct service_request){.suffix = "/response",
                                                         .shard_token = delivery->to->shard_token,
                                                         .body = &delivery->posts[0],
                                                         .reply_limit = REPLY_LIMIT,
                                                         .quiet_ms = QUIET_MS,
                                                         .total_ms = GIVE_UP_MS});
    }
}

static void wake(struct outbox *outbox)
{
    net_loop_defer(outbox->lookup->loop, &outbox->dispatch);
}

static void enqueue(struct delivery *delivery)
{
    delivery->state = DELIVERY_QUEUED;
    TAILQ_INSERT_TAIL(&delivery->outbox->queue, delivery, place);
    wake(delivery->outbox);
}

static void count_unread(const struct outbox *outbox, ptrdiff_t change)
{
    outbox->host->count_unread(outbox->host, change);
}

static void drop_first(struct delivery *delivery)
{
    struct net_buffer *const posts = delivery->posts;
    count_unread(delivery->outbox, -(ptrdiff_t)posts[0].length);
    net_buffer_free(&posts[0]);
    memmove(posts, posts + 1, --delivery->count * sizeof *posts);
    delivery->failures = 0;
}

/* After a notification has failed, the protocol has the later ones skipped. */
static void mute(struct delivery *delivery)
{
    delivery->muted = true;
    while (delivery->count > (delivery->answered ? 1 : 0)) {
        drop_first(delivery);
    }
}

static void proceed(struct delivery *delivery)
{
    uv_timer_stop(&delivery->timer);
    delivery->state = DELIVERY_EMPTY;
    if (delivery->count > 0) {
        enqueue(delivery);
    } else if (delivery->answered) {
        delivery->finished(delivery->owner);
    }
}

static bool may_retry(const struct delivery *delivery, const struct outcome *outcome, bool answer)
{
    const unsigned status = outcome->status;
    if (!answer) {
        /* Anything else may have been accepted. And progress never delays a result. */
        return !delivery->answered && (status == 429 || outcome->stage < STAGE_HTTP);
    }
    return net_now() < delivery->give_up_at &&
           (status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504));
}

static void on_backed_off(uv_timer_t *timer)
{
    enqueue(timer->data);
}

static void retry(struct delivery *delivery, const struct outcome *outcome)
{
    struct outbox *const outbox = delivery->outbox;
    const unsigned earlier = delivery->failures++;
    if (outcome->stale && earlier == 0) {
        enqueue(delivery);
        return;
    }
    const struct error_text error_text = error_text_explain(outbox->lookup->config, outcome);
    if (state_line_set(&outbox->state, "retrying answers: %s", error_text.problem)) {
        outbox->host->log(outbox->host, SONBAL_LOG_WARNING, outbox->state.text);
    }
    delivery->state = DELIVERY_BACKING_OFF;
    delivery->timer.data = delivery;
    uv_timer_start(&delivery->timer, on_backed_off, retry_delay(&backoff, earlier, outcome), 0);
}

static void drop_answer(struct delivery *delivery, const struct outcome *outcome)
{
    struct outbox *const outbox = delivery->outbox;
    net_log(outbox->host, SONBAL_LOG_WARNING, "dropped the answer to %s: %s",
            delivery->to->request_id,
            outcome->status == 404 ? "it is no longer awaited (HTTP 404)"
                                   : error_text_explain(outbox->lookup->config, outcome).problem);
    drop_first(delivery);
    /* A client that hears nothing waits out its deadline, and then runs the command again. */
    if (outcome->status == 413 && !delivery->replaced &&
        post_too_large(delivery->to, delivery->posts)) {
        delivery->replaced = true;
        delivery->count = 1;
        count_unread(outbox, (ptrdiff_t)delivery->posts[0].length);
    }
}

static void on_outcome(void *owner, const struct outcome *outcome)
{
    struct delivery *const delivery = ((struct lane *)owner)->delivery;
    struct outbox *const outbox = delivery->outbox;
    const bool answer = delivery->answered && delivery->count == 1;
    wake(outbox);
    if (outcome->status / 100 == 2) {
        if (outbox->state.text[0] != '\0') {
            outbox->state.text[0] = '\0';
            outbox->host->log(outbox->host, SONBAL_LOG_INFO, "answers are getting through again");
        }
        drop_first(delivery);
    } else if (may_retry(delivery, outcome, answer)) {
        retry(delivery, outcome);
        return;
    } else if (answer) {
        drop_answer(delivery, outcome);
    } else {
        mute(delivery);
    }
    proceed(delivery);
}

static void add(struct delivery *delivery, struct net_buffer body)
{
    delivery->posts[delivery->count++] = body;
    count_unread(delivery->outbox, (ptrdiff_t)body.length);
    if (delivery->state == DELIVERY_EMPTY) {
        enqueue(delivery);
    }
}

void delivery_notify(struct delivery *delivery, struct net_buffer body)
{
    if (delivery->muted || delivery->count == OUTBOX_NOTIFICATIONS_MAX) {
        net_buffer_free(&body);
    } else {
        add(delivery, body);
    }
}

void delivery_answer(struct delivery *delivery, struct net_buffer body)
{
    if (delivery->state == DELIVERY_BACKING_OFF) {
        mute(delivery);
        proceed(delivery);
    }
    delivery->answered = true;
    delivery->give_up_at = net_now() + GIVE_UP_MS;
    add(delivery, body);
}

void delivery_close(struct delivery *delivery)
{
    if (delivery->state == DELIVERY_QUEUED) {
        TAILQ_REMOVE(&delivery->outbox->queue, delivery, place);
    } else if (delivery->state == DELIVERY_SENDING) {
        link_close(&delivery->lane->link);
        wake(delivery->outbox);
    }
    delivery->answered = false;
    mute(delivery);
    proceed(delivery);
}

void outbox_init(struct outbox *outbox, const struct sonbal_host *host, struct lookup *lookup)
{
    outbox->host = host;
    outbox->lookup = lookup;
    outbox->dispatch = (struct net_task){.run = dispatch, .owner = outbox};
    TAILQ_INIT(&outbox->queue);
    for (struct lane *lane = outbox->lanes; lane < outbox->lanes + OUTBOX_LANES; lane++) {
        link_init(&lane->link, lookup, on_outcome, lane);
    }
}

void outbox_close(struct outbox *outbox)
{
    for (size_t index = 0; index < OUTBOX_LANES; index++) {
        link_close(&outbox->lanes[index].link);
    }
}
