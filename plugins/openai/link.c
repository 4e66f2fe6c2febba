#include "link.h"

#include <limits.h>

/* A router may have forgotten a connection that was idle for longer, and would not say so. It is
 * checked at the next call, since a timer would wake an idle server. */
enum { IDLE_MAX_MS = 55000 };

void link_close(struct link *link)
{
    dial_cancel(&link->dial);
    uv_timer_stop(&link->timer);
    net_stream_close(link->stream);
    link->stream = NULL;
    net_buffer_free(&link->request);
    net_http_free(&link->reply);
    link->state = LINK_CLOSED;
}

static void fail(void *owner, const char *cause)
{
    struct link *const link = owner;
    const bool awaited = link->state != LINK_IDLE;
    const struct outcome outcome = {
        .stage = link->dial.stage, .cause = cause, .stale = link->unproven};
    link_close(link);
    if (awaited) {
        link->finished(link->owner, &outcome);
    }
}

static void complete(struct link *link, bool reusable)
{
    struct net_http reply = link->reply;
    const struct outcome outcome = {
        .status = reply.parser.status_code,
        .stage = STAGE_HTTP,
        .cause = "the reply is not HTTP", /* For a status of 000, which the parser lets by. */
        .head_at = link->head_at,
        .retry_after = net_http_header(&reply, "Retry-After", NULL),
        .body = &reply.body,
    };
    link->reply = (struct net_http){0};
    uv_timer_stop(&link->timer);
    link->state = LINK_IDLE;
    link->idle_since = net_now();
    if (!reusable || !reply.keep_alive || net_stream_backlog(link->stream) > 0) {
        link_close(link);
    }
    link->finished(link->owner, &outcome);
    net_http_free(&reply);
}

static void on_timeout(uv_timer_t *timer)
{
    struct link *const link = timer->data;
    link->unproven = false;
    fail(link, "timed out");
}

static void on_progress(void *owner)
{
    struct link *const link = owner;
    const uint64_t now = net_now();
    const uint64_t left = link->give_up_at > now ? link->give_up_at - now : 0;
    const bool patient = link->state == LINK_DIALING || left < link->quiet_ms;
    uv_timer_start(&link->timer, on_timeout, patient ? left : link->quiet_ms, 0);
}

/* Returns the step that the bytes lead to, and leaves in `length` how many are over. */
static enum net_http_step read_reply(struct link *link, const char *bytes, size_t *length)
{
    struct net_http *const reply = &link->reply;
    for (;;) {
        size_t used;
        const enum net_http_step step = net_http_feed(reply, bytes, *length, &used);
        bytes += used;
        *length -= used;
        if (step == NET_HTTP_HEAD) {
            const uint64_t announced = reply->parser.content_length;
            link->head_at = net_now();
            if (announced != ULLONG_MAX && announced > reply->body.limit) {
                return NET_HTTP_BODY_TOO_LARGE;
            }
        } else if (step == NET_HTTP_DONE && reply->parser.status_code / 100 == 1) {
            net_http_next(reply);
        } else {
            return step;
        }
    }
}

static size_t on_received(void *owner, const char *bytes, size_t length)
{
    struct link *const link = owner;
    size_t left = length;
    const enum net_http_step step =
        link->state == LINK_CALLING ? read_reply(link, bytes, &left) : NET_HTTP_MALFORMED;
    link->unproven = false;
    if (step == NET_HTTP_MORE) {
        on_progress(link);
    } else if (step == NET_HTTP_DONE) {
        complete(link, left == 0);
    } else {
        fail(link, step == NET_HTTP_MALFORMED ? "the reply is not HTTP" : "the reply is too large");
    }
    return length;
}

static void on_ended(void *owner)
{
    struct link *const link = owner;
    if (link->state == LINK_CALLING && net_http_ends_whole(&link->reply) &&
        link->reply.parser.status_code >= 200) {
        complete(link, false);
    } else {
        fail(link, "the connection closed before the reply was whole");
    }
}

static const struct net_stream_events events = {
    .received = on_received, .sent = on_progress, .ended = on_ended, .closed = fail};

static void send_request(struct link *link)
{
    link->state = LINK_CALLING;
    net_stream_write(link->stream, net_buffer_bytes(&link->request), link->request.length);
    net_buffer_drop(&link->request, link->request.length);
    on_progress(link);
}

static void on_dialed(void *owner, struct net_stream *stream, const char *cause)
{
    struct link *const link = owner;
    link->stream = stream;
    if (stream == NULL) {
        fail(link, cause);
    } else {
        net_stream_hand_over(stream, &events, link);
        send_request(link);
    }
}

void link_init(struct link *link, struct lookup *lookup, link_fn *finished, void *owner)
{
    *link = (struct link){
        .finished = finished,
        .owner = owner,
        .dial = {.lookup = lookup, .finished = on_dialed, .owner = link, .timer.data = &link->dial},
        .request = {.limit = NET_STREAM_BACKLOG_MAX},
        .timer.data = link,
    };
    uv_timer_init(net_loop_uv(lookup->loop), &link->timer);
    uv_timer_init(net_loop_uv(lookup->loop), &link->dial.timer);
}

static void write_request(struct net_buffer *request, const struct config *config,
                          const struct service_request *call)
{
    net_buffer_format(request, "%s %s%s HTTP/1.1\r\n", call->body != NULL ? "POST" : "GET",
                      net_buffer_bytes(&config->path), call->suffix);
    net_buffer_add(request, net_buffer_bytes(&config->headers), config->headers.length);
    if (call->body == NULL) {
        net_buffer_add_text(request, "\r\n");
        return;
    }
    net_buffer_format(request,
                      "X-Tunnel-Shard-Token: %s\r\n"
                      "Content-Type: application/json\r\n"
                      "Content-Length: %zu\r\n\r\n",
                      call->shard_token, call->body->length);
    net_buffer_add(request, net_buffer_bytes(call->body), call->body->length);
}

void link_call(struct link *link, const struct service_request *call)
{
    const uint64_t now = net_now();
    if (link->state == LINK_IDLE && now - link->idle_since > IDLE_MAX_MS) {
        link_close(link);
    }
    write_request(&link->request, link->dial.lookup->config, call);
    net_http_init(&link->reply, HTTP_RESPONSE, call->reply_limit);
    link->quiet_ms = call->quiet_ms;
    link->give_up_at = now + call->total_ms;
    link->unproven = link->state == LINK_IDLE;
    if (link->state == LINK_IDLE) {
        send_request(link);
    } else {
        link->state = LINK_DIALING;
        dial_start(&link->dial);
        on_progress(link);
    }
}
