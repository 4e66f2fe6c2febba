#include "http/connection.h"

#include "http/admission.h"
#include "http/exchange.h"
#include "http/request.h"
#include "net/handle.h"

#include <stdlib.h>

enum { EARLY_MAX = 64 * 1024, SILENT_GRACE_MS = 200 };

static bool is_reading(const struct connection *connection)
{
    return connection->state <= CONNECTION_BODY;
}

static bool is_with_host(const struct connection *connection)
{
    return connection->state == CONNECTION_WAITING || connection->state == CONNECTION_STREAMING;
}

static enum rank rank_of(const struct connection *connection)
{
    switch (connection->state) {
    case CONNECTION_IDLE:
    case CONNECTION_HEAD:
        return connection->priority;
    case CONNECTION_CLOSING:
        return RANK_LEAVING;
    default:
        return connection->answer == ANSWER_NONE && connection->presence != PEER_GONE
                   ? RANK_WORKING
                   : connection->priority;
    }
}

static uint64_t time_limit(const struct connection *connection)
{
    const struct config *const config = &connection->server->config;
    switch (connection->state) {
    case CONNECTION_IDLE:
    case CONNECTION_SENDING:
        return config->idle_timeout_ms;
    case CONNECTION_WAITING:
    case CONNECTION_STREAMING:
        return connection->presence == PEER_SILENT ? SILENT_GRACE_MS : config->idle_timeout_ms / 3;
    default:
        return config->read_timeout_ms;
    }
}

static void expire(struct connection *connection)
{
    if (is_with_host(connection)) {
        exchange_on_delay(connection);
    } else if (connection->state == CONNECTION_QUEUED) {
        connection_refuse(connection, ANSWER_OVERLOADED);
    } else if (connection->state == CONNECTION_HEAD || connection->state == CONNECTION_BODY) {
        connection_refuse(connection, ANSWER_TOO_SLOW);
    } else {
        connection_close(connection);
    }
}

static void on_look(uv_timer_t *timer);

static void look_at_deadline(struct connection *connection, uint64_t now)
{
    connection->next_look = connection->deadline;
    uv_timer_start(&connection->timer, on_look, connection->deadline - now, 0);
}

static void on_look(uv_timer_t *timer)
{
    struct connection *const connection = timer->data;
    const uint64_t now = net_now();
    if (now < connection->deadline) {
        look_at_deadline(connection, now);
    } else {
        expire(connection);
    }
}

void connection_enter(struct connection *connection, enum connection_state state)
{
    struct server *const server = connection->server;
    connection->state = state;
    connection_table_move(&server->connection_table, &connection->place, rank_of(connection));
    /* A request passes five states, so a timer that is only early is left to run. */
    const uint64_t now = net_now();
    connection->deadline = now + time_limit(connection);
    if (!uv_is_active((uv_handle_t *)&connection->timer) ||
        connection->deadline < connection->next_look) {
        look_at_deadline(connection, now);
    }
}

void connection_count_reply(struct connection *connection, size_t bytes)
{
    const struct sonbal_host *const host = connection->server->host;
    if (bytes != connection->reply_bytes) {
        host->count_unread(host, (ptrdiff_t)bytes - (ptrdiff_t)connection->reply_bytes);
        connection->reply_bytes = bytes;
    }
}

static void finish(struct connection *connection)
{
    request_forget(connection);
    net_stream_finish(connection->stream);
    connection_enter(connection, CONNECTION_CLOSING);
}

void connection_refuse(struct connection *connection, enum answer answer)
{
    connection->response_options.keep_alive = false;
    response_answer(connection->stream, &connection->response_options, answer);
    finish(connection);
}

void connection_close(struct connection *connection)
{
    struct server *const server = connection->server;
    const size_t unsent = net_stream_backlog(connection->stream);
    if (connection->reply_bytes > 0 && unsent > 0 && connection->presence != PEER_GONE) {
        server_log_lost_reply(server, &connection->peer, unsent);
    }
    connection_count_reply(connection, 0);
    request_forget(connection);
    net_http_free(&connection->request);
    net_buffer_free(&connection->early);
    uv_timer_stop(&connection->timer);
    net_stream_close(connection->stream);
    connection_table_move(&server->connection_table, &connection->place, RANK_NONE);
    if (is_with_host(connection)) {
        exchange_abandon(connection);
        connection->state = CONNECTION_ORPHANED;
    } else {
        net_close_and_free((uv_handle_t *)&connection->timer, connection);
    }
    server_settle(server);
}

void connection_displace(struct connection *connection)
{
    if (connection->state == CONNECTION_HEAD && connection->place.rank != RANK_LEAVING) {
        connection_refuse(connection, ANSWER_CROWDED);
    } else {
        connection_close(connection);
    }
}

void connection_stop(struct connection *connection)
{
    if (connection->state == CONNECTION_BODY || connection->state == CONNECTION_QUEUED) {
        connection_refuse(connection, ANSWER_STOPPING);
    } else if (is_reading(connection) || net_stream_backlog(connection->stream) == 0) {
        connection_close(connection);
    }
}

/* Reads until a request is whole. Returns how many bytes that took. */
static size_t consume(struct connection *connection, const char *bytes, size_t length)
{
    size_t used = 0;
    while (used < length && is_reading(connection)) {
        used += request_feed(connection, bytes + used, length - used);
    }
    return used;
}

static size_t on_received(void *owner, const char *bytes, size_t length)
{
    struct connection *const connection = owner;
    const size_t used = consume(connection, bytes, length);
    const bool kept = connection->state == CONNECTION_CLOSING ||
                      net_buffer_add(&connection->early, bytes + used, length - used);
    return kept ? length : used;
}

/* What follows once the peer will send no more. */
static void heed_silence(struct connection *connection)
{
    if (connection->state == CONNECTION_IDLE) {
        finish(connection);
    } else if (is_reading(connection)) {
        connection_refuse(connection, ANSWER_CUT_SHORT);
    } else if (is_with_host(connection)) {
        connection_enter(connection, connection->state);
    }
}

static void on_ended(void *owner)
{
    struct connection *const connection = owner;
    connection->presence = PEER_SILENT;
    heed_silence(connection);
}

static void read_next(struct connection *connection)
{
    struct net_buffer *const early = &connection->early;
    connection->response_options = (struct response_options){0};
    connection_enter(connection, CONNECTION_IDLE);
    net_buffer_drop(early, consume(connection, net_buffer_bytes(early), early->length));
    net_stream_resume(connection->stream);
    if (connection->presence == PEER_SILENT) {
        heed_silence(connection);
    }
}

/* The next request waits for this, so a peer that does not read holds one response at most. */
static void on_sent(void *owner)
{
    struct connection *const connection = owner;
    const bool drained = net_stream_backlog(connection->stream) == 0;
    /* The stream frees no part of a reply until it has sent the whole. */
    if (drained) {
        connection_count_reply(connection, 0);
    }
    if (drained && connection->server->state != SERVER_SERVING) {
        connection_close(connection);
    } else if (connection->state == CONNECTION_SENDING) {
        if (!drained) {
            connection_enter(connection, CONNECTION_SENDING);
        } else if (connection->response_options.keep_alive && connection->presence != PEER_GONE) {
            read_next(connection);
        } else {
            finish(connection);
        }
    }
}

static void on_closed(void *owner, const char *cause)
{
    struct connection *const connection = owner;
    if (net_stream_handshake_refused(connection->stream)) {
        server_log_denial(
            connection->server, &connection->peer,
            "TLS failed; use an https:// URL, and a client that trusts the certificate", cause);
    }
    connection_close(connection);
}

static const struct net_stream_events events = {
    .received = on_received, .sent = on_sent, .ended = on_ended, .closed = on_closed};

void connection_open(struct server *server, int descriptor, const struct address *peer)
{
    struct connection *const connection = net_allocate(sizeof *connection);
    *connection = (struct connection){
        .server = server,
        .stream = net_stream_adopt(server->loop, descriptor, &events, connection),
        .peer = *peer,
        .timer.data = connection,
        /* An address that is not allowed gets its 403 without taking anyone's place. */
        .priority = admission_lists(&server->config, peer) ? RANK_STRANGER : RANK_LEAVING,
        .place = {.connection = connection},
        .early = {.limit = EARLY_MAX},
    };
    if (connection->stream == NULL) {
        free(connection);
        return;
    }
    uv_timer_init(net_loop_uv(server->loop), &connection->timer);
    if (server->tls != NULL) {
        net_stream_start_tls(connection->stream, server->tls);
    }
    net_http_init(&connection->request, HTTP_REQUEST, SONBAL_MESSAGE_MAX);
    connection_enter(connection, CONNECTION_HEAD);
}
