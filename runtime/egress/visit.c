#include "runtime/egress/visit.h"

#include "runtime/base/log.h"
#include "runtime/egress/dial.h"
#include "runtime/egress/head.h"
#include "runtime/egress/relay.h"

#include <stdlib.h>

/* For a client to send its request's head, and to take a refusal. */
enum { CLIENT_MS = 30000 };

enum visit_state {
    VISIT_READING,
    VISIT_DIALLING,
    /* Closing with input unread would reset the connection, and could lose the answer. */
    VISIT_DRAINING,
};

struct visit {
    enum visit_state state;
    struct connection connection;
    struct reception *reception;
    uv_tcp_t *client;
    uv_timer_t timer;
    struct head *head;
    struct endpoint target;
    struct buffer onward;
    struct dial *dial;
    struct dial_observer observer;
};

static void on_read(uv_stream_t *client, ssize_t count, const uv_buf_t *room);

static void on_timer_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct visit, timer));
}

static void end(struct connection *connection)
{
    struct visit *const visit = CONTAINER_OF(connection, struct visit, connection);
    if (visit->dial != NULL) {
        dial_cancel(visit->dial);
    }
    connections_leave(connection);
    tcp_close(&visit->client);
    head_free(visit->head);
    buffer_free(&visit->onward);
    uv_close((uv_handle_t *)&visit->timer, on_timer_closed);
}

static void on_timeout(uv_timer_t *timer)
{
    end(&CONTAINER_OF(timer, struct visit, timer)->connection);
}

static void wait_for_client(struct visit *visit, enum visit_state state)
{
    visit->state = state;
    uv_read_start((uv_stream_t *)visit->client, tcp_allocate, on_read);
    uv_timer_start(&visit->timer, on_timeout, CLIENT_MS, 0);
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

static void turn_away(struct visit *visit, enum http_status status, char *text)
{
    send_error(visit->client, status, text);
    wait_for_client(visit, VISIT_DRAINING);
}

static void refuse(struct visit *visit, const char *explanation)
{
    struct refusals *const refusals = visit->reception->refusals;
    const size_t known = refusals->targets.count;
    refusals_add(refusals, &visit->target, explanation);
    if (visit->reception->logs_refusals && refusals->targets.count > known) {
        log_warning("%s", explanation);
    }
    turn_away(visit, HTTP_STATUS_FORBIDDEN, memory_copy_text(explanation));
}

static void on_dialled(struct dial_observer *observer, const struct dial_result *result)
{
    struct visit *const visit = CONTAINER_OF(observer, struct visit, observer);
    visit->dial = NULL;
    if (result->refusal != NULL) {
        refuse(visit, result->refusal);
    } else if (result->socket == NULL) {
        turn_away(visit,
                  result->error == UV_ETIMEDOUT ? HTTP_STATUS_GATEWAY_TIMEOUT
                                                : HTTP_STATUS_BAD_GATEWAY,
                  text_format("The sandbox allows %s:%u, but it cannot be reached: %s.",
                              visit->target.host, visit->target.port, uv_strerror(result->error)));
    } else {
        const bool is_tunnel = head_is_connect(visit->head);
        const struct relay_plan plan = {
            .client = visit->client,
            .server = result->socket,
            .to_client = bytes_of_text(is_tunnel ? "HTTP/1.1 200 OK\r\n\r\n" : ""),
            .to_server = buffer_bytes(&visit->onward),
            .request = is_tunnel ? NULL : visit->head,
        };
        relay_start(&plan, &visit->reception->network->relayed);
        visit->client = NULL;
        visit->head = is_tunnel ? visit->head : NULL;
        end(&visit->connection);
    }
}

/* `early` is what the client sent after the head. */
static void route(struct visit *visit, struct bytes early)
{
    const char *const problem = head_route_request(visit->head, &visit->target, &visit->onward);
    if (problem != NULL) {
        turn_away(visit, HTTP_STATUS_BAD_REQUEST,
                  text_format("The sandbox's proxy cannot use this target: %s.", problem));
        return;
    }
    if (!head_check_chunks(visit->head, early)) {
        turn_away(visit, HTTP_STATUS_BAD_REQUEST, memory_copy_text(head_bad_chunks));
        return;
    }
    visit->state = VISIT_DIALLING;
    buffer_append(&visit->onward, early.data, early.length);
    uv_read_stop((uv_stream_t *)visit->client);
    uv_timer_stop(&visit->timer);
    struct network *const network = visit->reception->network;
    visit->dial =
        dial_for_proxy(&network->rules, network->source, &visit->target, &visit->observer);
}

static void on_read(uv_stream_t *client, ssize_t count, const uv_buf_t *room)
{
    struct visit *const visit = client->data;
    if (count < 0) {
        end(&visit->connection);
        return;
    }
    if (visit->state == VISIT_DRAINING) {
        return;
    }
    struct bytes data = {room->base, (size_t)count};
    switch (head_feed(visit->head, &data)) {
    case HEAD_PARTIAL:
        break;
    case HEAD_COMPLETE:
        route(visit, data);
        break;
    case HEAD_MALFORMED:
        turn_away(
            visit, HTTP_STATUS_BAD_REQUEST,
            memory_copy_text("The sandbox's proxy speaks HTTP/1 only, not SOCKS or TLS. It refuses "
                             "folded headers, stray control bytes and an unclear body length."));
        break;
    case HEAD_TOO_LARGE:
        turn_away(visit, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                  memory_copy_text("The sandbox's proxy takes a request head of up to 64 KiB."));
        break;
    }
}

void visit_start(struct reception *reception, uv_tcp_t *client)
{
    if (!connections_have_room(&reception->network->relayed, &reception->waiting)) {
        send_error(client, HTTP_STATUS_SERVICE_UNAVAILABLE,
                   memory_copy_text("The sandbox has too many connections open; close some."));
        tcp_close(&client);
        return;
    }
    struct visit *const visit = memory_allocate(sizeof *visit);
    *visit = (struct visit){
        .connection.end = end,
        .reception = reception,
        .client = client,
        .head = head_create(HTTP_REQUEST),
        .observer = {on_dialled},
    };
    client->data = visit;
    connections_join(&reception->waiting, &visit->connection);
    uv_timer_init(uv_default_loop(), &visit->timer);
    wait_for_client(visit, VISIT_READING);
}
