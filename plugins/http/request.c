#include "http/request.h"

#include "http/admission.h"
#include "http/brief.h"
#include "http/exchange.h"

#include <limits.h>

enum {
    /* What all unfinished bodies may hold together. A small one is never refused for that. */
    BODIES_MAX = 128 * 1024 * 1024,
    SMALL_BODY = 64 * 1024,
    /* A body earns a new time limit with each of these, so dripping bytes earns nothing. */
    BODY_STRIDE = 16 * 1024,
    TLS_HANDSHAKE = 0x16, /* The first byte of one. */
};

static bool has_body(const struct net_http *request)
{
    const uint64_t length = request->parser.content_length;
    return net_http_header(request, "Transfer-Encoding", NULL) != NULL ||
           (length != 0 && length != ULLONG_MAX);
}

/* What the operator would have to list. Behind a proxy, only the log can show it. */
static const char *foreign_name(const struct connection *connection)
{
    switch (connection->answer) {
    case ANSWER_FOREIGN_HOST:
        return net_http_header(&connection->request, "Host", NULL);
    case ANSWER_FOREIGN_ORIGIN:
        return net_http_header(&connection->request, "Origin", NULL);
    default:
        return NULL;
    }
}

static void on_head(struct connection *connection)
{
    struct server *const server = connection->server;
    const struct net_http *const request = &connection->request;
    connection->answer = admission_judge(&server->config, &server->token, &connection->peer,
                                         request, &connection->response_options);
    if (connection->answer != ANSWER_NONE) {
        const char *const denial = response_denial(connection->answer);
        if (denial != NULL) {
            server_log_denial(server, &connection->peer, denial, foreign_name(connection));
        }
        if (denial != NULL || has_body(request)) {
            connection_refuse(connection, connection->answer);
        }
        return;
    }
    connection->priority = RANK_RESTING;
    connection->must_be_brief = !connection_table_can_work(&server->connection_table, false);
    if (!connection_table_can_work(&server->connection_table, brief_is_possible(request))) {
        connection_refuse(connection, ANSWER_CROWDED);
        return;
    }
    if (!connection->response_options.is_old && net_http_header(request, "Expect", NULL) != NULL) {
        response_continue(connection->stream);
    }
    connection_enter(connection, CONNECTION_BODY);
}

/* Returns false if the server has no room for what the body has grown to. */
static bool count_body(struct connection *connection)
{
    struct server *const server = connection->server;
    const size_t before = connection->body_bytes;
    connection->body_bytes = connection->request.body.length;
    server->body_bytes += connection->body_bytes - before;
    if (connection->body_bytes / BODY_STRIDE > before / BODY_STRIDE) {
        connection_enter(connection, CONNECTION_BODY);
    }
    return connection->body_bytes <= SMALL_BODY || server->body_bytes <= BODIES_MAX;
}

static void on_whole(struct connection *connection)
{
    if (connection->answer != ANSWER_NONE) {
        response_answer(connection->stream, &connection->response_options, connection->answer);
        request_forget(connection);
        connection_enter(connection, CONNECTION_SENDING);
    } else if (connection->must_be_brief && !brief_is_message(&connection->request)) {
        connection_refuse(connection, ANSWER_CROWDED);
    } else {
        exchange_submit(connection);
    }
}

size_t request_feed(struct connection *connection, const char *bytes, size_t length)
{
    if (connection->state == CONNECTION_IDLE) {
        if (bytes[0] == '\r' || bytes[0] == '\n') {
            return 1; /* Some clients send a line end after a body. It starts no request. */
        }
        connection_enter(connection, CONNECTION_HEAD);
    }
    size_t used;
    const enum net_http_step step = net_http_feed(&connection->request, bytes, length, &used);
    if (!count_body(connection)) {
        connection_refuse(connection, ANSWER_OVERLOADED);
        return used;
    }
    switch (step) {
    case NET_HTTP_MORE:
        break;
    case NET_HTTP_HEAD:
        on_head(connection);
        break;
    case NET_HTTP_DONE:
        on_whole(connection);
        break;
    case NET_HTTP_MALFORMED:
        /* A client that began TLS cannot read the refusal. */
        if (bytes[0] == TLS_HANDSHAKE && connection->server->tls == NULL) {
            server_log_denial(
                connection->server, &connection->peer,
                "this port has no TLS; use an http:// URL, or set tls_certificate and tls_key",
                NULL);
        }
        connection_refuse(connection, ANSWER_MALFORMED);
        break;
    case NET_HTTP_HEAD_TOO_LARGE:
        connection_refuse(connection, ANSWER_HEAD_TOO_LARGE);
        break;
    case NET_HTTP_BODY_TOO_LARGE:
        connection_refuse(connection, ANSWER_BODY_TOO_LARGE);
        break;
    }
    return used;
}

void request_forget(struct connection *connection)
{
    connection->server->body_bytes -= connection->body_bytes;
    connection->body_bytes = 0;
    net_http_next(&connection->request);
}
