#include "runtime/egress/proxy_client.h"

#include "net/handle.h"
#include "runtime/egress/dial.h"
#include "runtime/egress/head.h"
#include "runtime/egress/stream_copy.h"

#include <stdlib.h>

/* For a client to send its request's head, and to take a refusal. */
enum { CLIENT_MS = 30000 };

enum proxy_client_state {
    PROXY_CLIENT_READING,
    PROXY_CLIENT_DIALLING,
    /* Closing with input unread would reset the connection, and could lose the answer. */
    PROXY_CLIENT_DRAINING,
};

struct proxy_client {
    enum proxy_client_state state;
    struct connection connection;
    struct proxy_listener *proxy_listener;
    uv_tcp_t *client;
    uv_timer_t timer;
    struct head *head;
    struct endpoint target;
    struct buffer onward;
    struct dial *dial;
    struct dial_observer observer;
};

static void on_read(uv_stream_t *client, ssize_t count, const uv_buf_t *room);

static void end(struct connection *connection)
{
    struct proxy_client *const proxy_client =
        CONTAINER_OF(connection, struct proxy_client, connection);
    if (proxy_client->dial != NULL) {
        dial_cancel(proxy_client->dial);
    }
    connections_leave(connection);
    tcp_close(&proxy_client->client);
    head_free(proxy_client->head);
    buffer_free(&proxy_client->onward);
    net_close_and_free((uv_handle_t *)&proxy_client->timer, proxy_client);
}

static void on_timeout(uv_timer_t *timer)
{
    end(&CONTAINER_OF(timer, struct proxy_client, timer)->connection);
}

static void wait_for_client(struct proxy_client *proxy_client, enum proxy_client_state state)
{
    proxy_client->state = state;
    uv_read_start((uv_stream_t *)proxy_client->client, tcp_allocate, on_read);
    uv_timer_start(&proxy_client->timer, on_timeout, CLIENT_MS, 0);
}

/* Frees `text`. The response is the socket's first and is short, so one write takes it. */
static void send_error(uv_tcp_t *client, enum http_status status, char *text)
{
    struct buffer response = {0};
    head_append_error(&response, status, text);
    const uv_buf_t all = uv_buf_init(response.data, (unsigned)response.length);
    uv_try_write((uv_stream_t *)client, &all, 1);
    shutdown(tcp_descriptor((uv_stream_t *)client), SHUT_WR);
    buffer_free(&response);
    free(text);
}

static void turn_away(struct proxy_client *proxy_client, enum http_status status, char *text)
{
    send_error(proxy_client->client, status, text);
    wait_for_client(proxy_client, PROXY_CLIENT_DRAINING);
}

static void refuse(struct proxy_client *proxy_client, const char *explanation)
{
    proxy_note_refusal(proxy_client->proxy_listener, &proxy_client->target, explanation);
    turn_away(proxy_client, HTTP_STATUS_FORBIDDEN, memory_copy_text(explanation));
}

static void on_dialled(struct dial_observer *observer, const struct dial_result *result)
{
    struct proxy_client *const proxy_client = CONTAINER_OF(observer, struct proxy_client, observer);
    proxy_client->dial = NULL;
    if (result->refusal != NULL) {
        refuse(proxy_client, result->refusal);
    } else if (result->socket == NULL) {
        proxy_note_unreachable(proxy_client->proxy_listener, result->failure);
        turn_away(proxy_client,
                  result->error == UV_ETIMEDOUT ? HTTP_STATUS_GATEWAY_TIMEOUT
                                                : HTTP_STATUS_BAD_GATEWAY,
                  memory_copy_text(result->failure));
    } else if (result->gateway_login != NULL &&
               !head_address_to_proxy(proxy_client->head, &proxy_client->target,
                                      result->gateway_login, &proxy_client->onward)) {
        uv_tcp_t *unused = result->socket;
        tcp_close(&unused);
        turn_away(proxy_client, HTTP_STATUS_BAD_REQUEST,
                  memory_copy_text("The sandbox's proxy passes upstreamProxy one request on each "
                                   "connection, and no TRACE."));
    } else {
        const bool is_tunnel = head_is_connect(proxy_client->head);
        const struct stream_copy_spec spec = {
            .client = proxy_client->client,
            .server = result->socket,
            .destination = result->destination,
            .to_client = bytes_of_text(is_tunnel ? "HTTP/1.1 200 OK\r\n\r\n" : ""),
            .to_server = buffer_bytes(&proxy_client->onward),
            .request = is_tunnel ? NULL : proxy_client->head,
        };
        proxy_note_reached(proxy_client->proxy_listener, result);
        stream_copy_start(&spec, &proxy_client->proxy_listener->network->relayed);
        proxy_client->client = NULL;
        proxy_client->head = is_tunnel ? proxy_client->head : NULL;
        end(&proxy_client->connection);
    }
}

/* `early` is what the client sent after the head. */
static void route(struct proxy_client *proxy_client, struct bytes early)
{
    const char *const problem =
        head_route_request(proxy_client->head, &proxy_client->target, &proxy_client->onward);
    if (problem != NULL) {
        turn_away(proxy_client, HTTP_STATUS_BAD_REQUEST,
                  text_format("The sandbox's proxy cannot use this target: %s.", problem));
        return;
    }
    if (!head_check_chunks(proxy_client->head, early)) {
        turn_away(proxy_client, HTTP_STATUS_BAD_REQUEST, memory_copy_text(head_bad_chunks));
        return;
    }
    proxy_client->state = PROXY_CLIENT_DIALLING;
    buffer_append(&proxy_client->onward, early.data, early.length);
    uv_read_stop((uv_stream_t *)proxy_client->client);
    uv_timer_stop(&proxy_client->timer);
    proxy_client->observer.takes_gateway = !head_is_connect(proxy_client->head);
    proxy_client->dial =
        proxy_dial(proxy_client->proxy_listener, &proxy_client->target, &proxy_client->observer);
}

static void on_read(uv_stream_t *client, ssize_t count, const uv_buf_t *room)
{
    struct proxy_client *const proxy_client = client->data;
    if (count < 0) {
        end(&proxy_client->connection);
        return;
    }
    if (proxy_client->state == PROXY_CLIENT_DRAINING) {
        return;
    }
    struct bytes data = {room->base, (size_t)count};
    switch (head_feed(proxy_client->head, &data)) {
    case HEAD_PARTIAL:
        break;
    case HEAD_COMPLETE:
        route(proxy_client, data);
        break;
    case HEAD_MALFORMED:
        turn_away(
            proxy_client, HTTP_STATUS_BAD_REQUEST,
            memory_copy_text("The sandbox's proxy speaks HTTP/1 only, not SOCKS or TLS. It refuses "
                             "folded headers, stray control bytes and an unclear body length."));
        break;
    case HEAD_TOO_LARGE:
        turn_away(proxy_client, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                  memory_copy_text("The sandbox's proxy takes a request head of up to 64 KiB."));
        break;
    }
}

void proxy_client_start(struct proxy_listener *proxy_listener, uv_tcp_t *client)
{
    if (!connections_have_room(&proxy_listener->network->relayed, &proxy_listener->waiting)) {
        send_error(client, HTTP_STATUS_SERVICE_UNAVAILABLE,
                   memory_copy_text("The sandbox has too many connections open; close some."));
        tcp_close(&client);
        return;
    }
    struct proxy_client *const proxy_client = memory_allocate(sizeof *proxy_client);
    *proxy_client = (struct proxy_client){
        .connection.end = end,
        .proxy_listener = proxy_listener,
        .client = client,
        .head = head_create(HTTP_REQUEST),
        .observer = {.on_dialled = on_dialled},
    };
    client->data = proxy_client;
    connections_join(&proxy_listener->waiting, &proxy_client->connection);
    uv_timer_init(uv_default_loop(), &proxy_client->timer);
    wait_for_client(proxy_client, PROXY_CLIENT_READING);
}
