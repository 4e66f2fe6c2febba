#include "poller.h"

#include "retry.h"

#include <stdio.h>

enum {
    BATCH_MAX = 64 * 1024 * 1024,
    /* The service may hold a poll for longer than it was asked to. */
    GRACE_MS = 10000,
    TOTAL_MS = 10 * 60 * 1000,
    /* The least time between empty polls, in case the service does not hold them. */
    PACE_MS = 100,
    QUICK_REPLY_US = 500,
};

static const struct backoff after_failure = {.first_ms = 200, .most_ms = 15000};
static const struct backoff after_refusal = {.first_ms = 4000, .most_ms = 60000};

static void announce(struct poller *poller, enum sonbal_log_level level)
{
    poller->host->log(poller->host, level, poller->line.text);
    poller->host->set_state(poller->host,
                            level == SONBAL_LOG_INFO ? SONBAL_STATE_READY : SONBAL_STATE_FAILING,
                            poller->line.text);
}

static void call(uv_timer_t *timer)
{
    struct poller *const poller = timer->data;
    const struct config *const config = poller->lookup->config;
    struct service_request request = {.reply_limit = BATCH_MAX,
                                      .quiet_ms = 2 * config->poll_timeout_ms + GRACE_MS,
                                      .total_ms = TOTAL_MS};
    snprintf(request.suffix, sizeof request.suffix, "/poll?limit=%u&timeout_ms=%u",
             config->poll_limit, config->poll_timeout_ms);
    poller->state = POLLER_CALLING;
    poller->called_at = net_now();
    link_call(&poller->link, &request);
}

static void rest(struct poller *poller, uint64_t milliseconds)
{
    poller->state = POLLER_RESTING;
    uv_timer_start(&poller->timer, call, milliseconds, 0);
}

/* A quick command's answer is posted before the next poll is, which would otherwise delay it. */
static void poll_after_quick_replies(void *owner)
{
    struct poller *const poller = owner;
    if (poller->state == POLLER_RESTING && poller->commands->count > 0) {
        net_loop_await_mail(poller->lookup->loop, QUICK_REPLY_US);
    }
    if (poller->state == POLLER_RESTING) {
        rest(poller, 0);
    }
}

void poller_resume(struct poller *poller)
{
    while (poller->state == POLLER_HANDING_OVER && commands_have_room(poller->commands)) {
        struct scan after = poller->rest;
        if (scan_next(&after)) {
            if (!commands_admit(poller->commands, after.value, poller->received_at)) {
                return;
            }
            poller->rest = after;
        } else if (poller->commands->refused) {
            poller_close(poller); /* What waits at the service is the next server's. */
        } else {
            net_buffer_free(&poller->batch);
            poller->state = POLLER_RESTING;
            net_loop_defer(poller->lookup->loop, &poller->next_poll);
        }
    }
}

/* Returns whether the line has changed. */
static bool describe(struct state_line *line, const struct error_text *error_text, unsigned status)
{
    if (!error_text->passing) {
        return state_line_set(line, "%s; %s", error_text->problem, error_text->cure);
    }
    /* When the service itself says that it is failing, the operator can do nothing. */
    return status >= 400 ? state_line_set(line, "retrying: %s", error_text->problem)
                         : state_line_set(line, "retrying: %s; if it lasts, %s",
                                          error_text->problem, error_text->cure);
}

static void on_failure(struct poller *poller, const struct outcome *outcome)
{
    const unsigned earlier = poller->failures++;
    if (outcome->stale && earlier == 0) {
        call(&poller->timer);
        return;
    }
    const struct error_text error_text = error_text_explain(poller->lookup->config, outcome);
    if (describe(&poller->line, &error_text, outcome->status)) {
        announce(poller, error_text.passing ? SONBAL_LOG_WARNING : SONBAL_LOG_ERROR);
    }
    rest(poller,
         retry_delay(error_text.passing ? &after_failure : &after_refusal, earlier, outcome));
}

static void on_outcome(void *owner, const struct outcome *outcome)
{
    struct poller *const poller = owner;
    struct scan commands = {.rest = {"", 0}};
    if (outcome->status != 204 &&
        (outcome->status != 200 ||
         !batch_open((struct bytes){net_buffer_bytes(outcome->body), outcome->body->length},
                     &commands))) {
        on_failure(poller, outcome);
        return;
    }
    poller->failures = 0;
    if (state_line_set(&poller->line, "connected to %s",
                       poller->lookup->config->service.authority)) {
        announce(poller, SONBAL_LOG_INFO);
    }
    const uint64_t took = net_now() - poller->called_at;
    poller->rest = commands;
    if (took < PACE_MS && !scan_next(&commands)) {
        rest(poller, PACE_MS - took);
        return;
    }
    poller->state = POLLER_HANDING_OVER;
    poller->received_at = outcome->head_at;
    poller->batch = *outcome->body;
    *outcome->body = (struct net_buffer){0};
    poller_resume(poller);
}

void poller_init(struct poller *poller, const struct sonbal_host *host, struct lookup *lookup,
                 struct commands *commands)
{
    *poller =
        (struct poller){.host = host, .lookup = lookup, .commands = commands, .rest.rest = {"", 0}};
    uv_timer_init(net_loop_uv(lookup->loop), &poller->timer);
    poller->timer.data = poller;
    poller->next_poll = (struct net_task){.run = poll_after_quick_replies, .owner = poller};
    link_init(&poller->link, lookup, on_outcome, poller);
}

void poller_close(struct poller *poller)
{
    poller->state = POLLER_CLOSED;
    link_close(&poller->link);
    uv_timer_stop(&poller->timer);
    net_buffer_free(&poller->batch);
}
