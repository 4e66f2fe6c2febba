#include "http/exchange.h"

#include "http/request.h"
#include "net/handle.h"

#include <stdlib.h>
#include <string.h>

/* A peer that is this far behind misses notifications. It never misses its reply. */
enum { NOTIFICATION_BACKLOG_MAX = 256 * 1024 };

void exchange_submit(struct connection *connection)
{
    const struct server *const server = connection->server;
    const struct net_http *const request = &connection->request;
    const char *const body = net_buffer_bytes(&request->body);
    const size_t mark = strncmp(body, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    const struct address_text peer = address_format(&connection->peer);
    const struct sonbal_message message = {
        .size = sizeof message,
        .kind = request->parser.method == HTTP_DELETE ? SONBAL_MESSAGE_END_SESSION
                                                      : SONBAL_MESSAGE_JSONRPC,
        .body = body + mark,
        .body_length = request->body.length - mark,
        .context = connection,
        .protocol_version = net_http_header(request, "MCP-Protocol-Version", NULL),
        .method = net_http_header(request, "Mcp-Method", NULL),
        .name = net_http_header(request, "Mcp-Name", NULL),
        .session_id = net_http_header(request, "Mcp-Session-Id", NULL),
        .peer = peer.text,
    };
    const enum sonbal_result result =
        server->host->submit(server->host, server->client, &message, &connection->handle);
    if (result == SONBAL_OK) {
        request_forget(connection);
        connection_enter(connection, CONNECTION_WAITING);
    } else if (result != SONBAL_BUSY) {
        connection_refuse(connection, ANSWER_STOPPING);
    } else if (connection->state != CONNECTION_QUEUED) {
        connection_enter(connection, CONNECTION_QUEUED);
    }
}

void exchange_retry(struct connection *connection)
{
    if (connection->state == CONNECTION_QUEUED) {
        exchange_submit(connection);
    }
}

void exchange_abandon(struct connection *connection)
{
    const struct sonbal_host *const host = connection->server->host;
    if (connection->presence != PEER_GONE) {
        connection->presence = PEER_GONE;
        host->abandon(host, connection->handle, SONBAL_ABANDON_DISCONNECT);
    }
}

static void send_event(struct connection *connection, const char *message, size_t length)
{
    if (connection->state == CONNECTION_WAITING) {
        response_open_events(connection->stream, &connection->response_options, NULL);
        connection_enter(connection, CONNECTION_STREAMING);
    }
    if (net_stream_backlog(connection->stream) < NOTIFICATION_BACKLOG_MAX) {
        response_event(connection->stream, &connection->response_options, message, length);
    }
}

void exchange_on_delay(struct connection *connection)
{
    if (connection->presence == PEER_SILENT) {
        exchange_abandon(connection);
    } else if (connection->response_options.names_events ||
               connection->state == CONNECTION_STREAMING) {
        send_event(connection, "", 0); /* A proxy gives up on a response that stays silent. */
    }
    connection_enter(connection, connection->state);
}

void exchange_on_notification(void *owner, const struct sonbal_output *notification)
{
    struct connection *const connection = notification->context;
    (void)owner;
    if (connection->state != CONNECTION_ORPHANED && connection->response_options.takes_events) {
        send_event(connection, notification->body, notification->body_length);
    }
}

void exchange_on_reply(void *owner, const struct sonbal_output *reply)
{
    struct connection *const connection = reply->context;
    (void)owner;
    if (connection->state == CONNECTION_ORPHANED) {
        net_close_and_free((uv_handle_t *)&connection->timer, connection);
        return;
    }
    if (connection->state == CONNECTION_STREAMING) {
        /* Even an empty reply writes something, so that the stream reports it sent. */
        response_event(connection->stream, &connection->response_options, reply->body,
                       reply->body_length);
        response_close_events(connection->stream, &connection->response_options);
    } else {
        response_reply(connection->stream, &connection->response_options, reply);
    }
    connection_count_reply(connection, reply->body_length);
    connection_enter(connection, CONNECTION_SENDING);
}
