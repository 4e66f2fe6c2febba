#include "dial.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { CONNECT_MS = 4000, STAGE_MS = 10000 };

static void connect_next(struct dial *dial, const char *cause);

void dial_cancel(struct dial *dial)
{
    if (dial->lookup->waiter == &dial->timer) {
        dial->lookup->finished = NULL;
    }
    uv_timer_stop(&dial->timer);
    net_stream_close(dial->stream);
    dial->stream = NULL;
    net_http_free(&dial->proxy_reply);
}

static void fail(struct dial *dial, const char *cause)
{
    dial_cancel(dial);
    dial->finished(dial->owner, NULL, cause);
}

static void on_closed(void *owner, const char *cause)
{
    struct dial *const dial = owner;
    if (dial->stage == STAGE_CONNECT) {
        connect_next(dial, cause);
    } else {
        fail(dial, cause);
    }
}

static void on_ended(void *owner)
{
    on_closed(owner, "the peer closed the connection");
}

static void on_timeout(uv_timer_t *timer)
{
    on_closed(timer->data, "timed out");
}

static void enter(struct dial *dial, enum stage stage)
{
    dial->stage = stage;
    uv_timer_start(&dial->timer, on_timeout, stage == STAGE_CONNECT ? CONNECT_MS : STAGE_MS, 0);
}

/* The current stage has succeeded. */
static void advance(void *owner)
{
    struct dial *const dial = owner;
    const struct config *const config = dial->lookup->config;
    struct net_stream *const stream = dial->stream;
    if (dial->stage < STAGE_PROXY && config->proxied) {
        enter(dial, STAGE_PROXY);
        net_http_init(&dial->proxy_reply, HTTP_RESPONSE, 0);
        dial->proxy_reply.bodiless = true;
        net_stream_write(stream, net_buffer_bytes(&config->connect), config->connect.length);
    } else if (dial->stage < STAGE_TLS && config->tls != NULL) {
        enter(dial, STAGE_TLS);
        net_stream_start_tls(stream, config->tls, config->service.host);
    } else {
        lookup_prefer(dial->lookup, &dial->addresses.each[dial->tried - 1]);
        dial->stage = STAGE_HTTP;
        dial->stream = NULL;
        dial_cancel(dial);
        dial->finished(dial->owner, stream, NULL);
    }
}

static size_t on_received(void *owner, const char *bytes, size_t length)
{
    struct dial *const dial = owner;
    enum net_http_step step = dial->stage == STAGE_PROXY ? NET_HTTP_HEAD : NET_HTTP_MALFORMED;
    size_t taken = 0;
    for (size_t used = 0; step == NET_HTTP_HEAD; taken += used) {
        step = net_http_feed(&dial->proxy_reply, bytes + taken, length - taken, &used);
    }
    const unsigned status = dial->proxy_reply.parser.status_code;
    if (step == NET_HTTP_DONE && status / 100 != 2) {
        char cause[32];
        snprintf(cause, sizeof cause, "HTTP %u", status);
        fail(dial, cause);
    } else if (step == NET_HTTP_DONE && taken == length) {
        advance(dial);
    } else if (step != NET_HTTP_MORE) {
        fail(dial, "the reply is not HTTP");
    }
    return length;
}

static const struct net_stream_events events = {
    .opened = advance, .received = on_received, .ended = on_ended, .closed = on_closed};

static void connect_next(struct dial *dial, const char *cause)
{
    dial_cancel(dial);
    while (dial->tried < dial->addresses.count) {
        const union socket_address *const address = &dial->addresses.each[dial->tried++];
        enter(dial, STAGE_CONNECT);
        dial->stream = net_stream_connect(dial->lookup->loop, address, &events, dial);
        if (dial->stream != NULL) {
            return;
        }
        cause = strerror(errno);
    }
    fail(dial, cause);
}

static void on_addresses(uv_timer_t *timer)
{
    struct dial *const dial = timer->data;
    dial->addresses = dial->lookup->known;
    dial->tried = 0;
    connect_next(dial, dial->lookup->cause);
}

void dial_start(struct dial *dial)
{
    struct lookup *const lookup = dial->lookup;
    enter(dial, STAGE_LOOKUP);
    if (lookup_refresh(lookup) && lookup->known.count == 0) {
        lookup->finished = on_addresses;
        lookup->waiter = &dial->timer;
    } else {
        uv_timer_start(&dial->timer, on_addresses, 0, 0);
    }
}
