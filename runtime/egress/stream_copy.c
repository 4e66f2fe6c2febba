#include "runtime/egress/stream_copy.h"

#include "runtime/system/system.h"

#include <netinet/tcp.h>
#include <stdlib.h>

enum {
    TICK_MS = 60000,
    /* How long a stream copy may carry nothing. */
    HALF_CLOSED_TICKS = 5,
    OPEN_TICKS = 60,
    KEEPALIVE_SECONDS = 60,
    /* After a read this large, the kernel is asked to move the next bytes by itself. */
    BULK_BYTES = 16 * 1024,
};

enum flow_state {
    FLOW_READING,
    FLOW_WRITING, /* The receiver is behind, so nothing is read. */
    FLOW_CLOSING, /* The end of the stream is being passed on. */
    FLOW_ENDED,
};

/* One direction. Each socket's data is the flow that reads it. */
struct flow {
    enum flow_state state;
    struct stream_copy *copy;
    uv_stream_t *from;
    uv_stream_t *to;
    struct head *head; /* Of the HTTP message in this direction; NULL in a tunnel. */
    bool awaits_head;
    bool is_bulk;
    struct buffer unsent;
    uv_write_t write;
    uv_shutdown_t shutdown;
};

struct stream_copy {
    struct connection connection;
    struct flow flows[2];
    uv_timer_t timer;
    unsigned quiet_ticks;
    unsigned open_handles;
};

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *room);

/* Given no room, libuv reads nothing and reports UV_ENOBUFS. */
static void on_allocate(uv_handle_t *socket, size_t suggested, uv_buf_t *room)
{
    const struct flow *const flow = socket->data;
    tcp_allocate(socket, suggested, room);
    room->len = flow->is_bulk ? 0 : room->len;
}

static void release(struct stream_copy *copy)
{
    if (--copy->open_handles == 0) {
        for (size_t index = 0; index < COUNT_OF(copy->flows); index++) {
            head_free(copy->flows[index].head);
            buffer_free(&copy->flows[index].unsent);
            free(copy->flows[index].from);
        }
        free(copy);
    }
}

static void on_socket_closed(uv_handle_t *socket)
{
    const struct flow *const flow = socket->data;
    release(flow->copy);
}

static void on_timer_closed(uv_handle_t *timer)
{
    release(CONTAINER_OF(timer, struct stream_copy, timer));
}

static size_t ended_flows(const struct stream_copy *copy)
{
    return (size_t)(copy->flows[0].state == FLOW_ENDED) + (copy->flows[1].state == FLOW_ENDED);
}

/* An early end is a reset, so that nobody takes a cut stream for a whole one. */
static void end(struct connection *connection)
{
    struct stream_copy *const copy = CONTAINER_OF(connection, struct stream_copy, connection);
    const bool is_early = ended_flows(copy) < COUNT_OF(copy->flows);
    connections_leave(connection);
    for (size_t index = 0; index < COUNT_OF(copy->flows); index++) {
        struct flow *const flow = &copy->flows[index];
        flow->state = FLOW_ENDED;
        if (!is_early || uv_tcp_close_reset((uv_tcp_t *)flow->from, on_socket_closed) != 0) {
            uv_close((uv_handle_t *)flow->from, on_socket_closed);
        }
    }
    uv_close((uv_handle_t *)&copy->timer, on_timer_closed);
}

static void end_flow(struct flow *flow)
{
    if (flow->state != FLOW_ENDED) {
        flow->state = FLOW_ENDED;
        uv_read_stop(flow->from);
        if (ended_flows(flow->copy) == COUNT_OF(flow->copy->flows)) {
            end(&flow->copy->connection);
        }
    }
}

static void on_shut_down(uv_shutdown_t *request, int status)
{
    (void)status;
    end_flow(CONTAINER_OF(request, struct flow, shutdown));
}

static void pass_end_on(struct flow *flow)
{
    flow->state = FLOW_CLOSING;
    uv_read_stop(flow->from);
    if (uv_shutdown(&flow->shutdown, flow->to, on_shut_down) != 0) {
        end_flow(flow);
    }
}

/* A receiver that has stopped may still have answered, so the other direction goes on. */
static void on_written(uv_write_t *request, int status)
{
    struct flow *const flow = CONTAINER_OF(request, struct flow, write);
    buffer_free(&flow->unsent);
    if (status != 0) {
        end_flow(flow);
    } else if (flow->state == FLOW_WRITING) {
        flow->state = FLOW_READING;
        uv_read_start(flow->from, on_allocate, on_read);
    }
}

static void write_unsent(struct flow *flow)
{
    const uv_buf_t all = uv_buf_init(flow->unsent.data, (unsigned)flow->unsent.length);
    if (all.len > 0) {
        flow->state = FLOW_WRITING;
        uv_read_stop(flow->from);
        if (uv_write(&flow->write, flow->to, &all, 1, on_written) != 0) {
            end_flow(flow);
        }
    }
}

static void pass_bulk_on(struct flow *flow)
{
    const ssize_t count = system_splice(tcp_descriptor(flow->from), tcp_descriptor(flow->to),
                                        TCP_CHUNK_BYTES, &flow->unsent);
    flow->is_bulk = count > 0;
    if (count < 0) {
        end(&flow->copy->connection);
    } else {
        write_unsent(flow);
    }
}

static void pass_on(struct flow *flow, struct bytes data)
{
    const uv_buf_t part = uv_buf_init((char *)data.data, (unsigned)data.length);
    const int count = data.length > 0 ? uv_try_write(flow->to, &part, 1) : 0;
    const size_t sent = count > 0 ? (size_t)count : 0;
    if (sent < data.length) {
        buffer_append(&flow->unsent, data.data + sent, data.length - sent);
        write_unsent(flow);
    }
}

/* Sends the client the proxy's own response, after any interim ones in `onward`, and ends there. */
static void answer_with_error(struct flow *response, struct buffer *onward, enum http_status status,
                              const char *text)
{
    head_append_error(onward, status, text);
    response->awaits_head = false;
    pass_on(response, buffer_bytes(onward));
    if (response->state != FLOW_ENDED) {
        pass_end_on(response);
    }
}

static void pass_head_on(struct flow *flow, struct bytes data)
{
    struct buffer onward = {0};
    size_t interim_length = 0;
    enum head_state state = HEAD_PARTIAL;
    while (flow->awaits_head && (state = head_feed(flow->head, &data)) == HEAD_COMPLETE) {
        flow->awaits_head = !head_pass_response(flow->head, &onward);
        interim_length = flow->awaits_head ? onward.length : interim_length;
    }
    if (state == HEAD_MALFORMED || state == HEAD_TOO_LARGE ||
        (state == HEAD_COMPLETE && !head_check_chunks(flow->head, data))) {
        onward.length = interim_length;
        answer_with_error(flow, &onward, HTTP_STATUS_BAD_GATEWAY,
                          "The server's answer is not HTTP/1, or its head is over 64 KiB.");
    } else {
        buffer_append(&onward, data.data, data.length);
        pass_on(flow, buffer_bytes(&onward));
    }
    buffer_free(&onward);
}

/* No byte of a read that breaks the framing is passed on, so the receiver never gets a whole
 * message. A client that has no response yet is told why; otherwise both sides are reset. */
static void pass_chunks_on(struct flow *flow, struct bytes data)
{
    struct flow *const response = &flow->copy->flows[1];
    if (head_check_chunks(flow->head, data)) {
        pass_on(flow, data);
    } else if (response->awaits_head && response->state == FLOW_READING) {
        struct buffer refusal = {0};
        answer_with_error(response, &refusal, HTTP_STATUS_BAD_REQUEST, head_bad_chunks);
        buffer_free(&refusal);
        if (flow->state != FLOW_ENDED) {
            pass_end_on(flow);
        }
    } else {
        end(&flow->copy->connection);
    }
}

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *room)
{
    struct flow *const flow = socket->data;
    flow->copy->quiet_ticks = 0;
    if (count == UV_EOF) {
        pass_end_on(flow);
    } else if (count == UV_ENOBUFS && flow->is_bulk) {
        pass_bulk_on(flow);
    } else if (count < 0) {
        end(&flow->copy->connection);
    } else if (flow->awaits_head) {
        pass_head_on(flow, (struct bytes){room->base, (size_t)count});
    } else if (flow->head != NULL && head_expects_chunks(flow->head)) {
        pass_chunks_on(flow, (struct bytes){room->base, (size_t)count});
    } else {
        flow->is_bulk = count >= BULK_BYTES;
        pass_on(flow, (struct bytes){room->base, (size_t)count});
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct stream_copy *const copy = CONTAINER_OF(timer, struct stream_copy, timer);
    if (++copy->quiet_ticks > (ended_flows(copy) > 0 ? HALF_CLOSED_TICKS : OPEN_TICKS)) {
        end(&copy->connection);
    }
}

static void open_flow(struct stream_copy *copy, struct flow *flow, uv_tcp_t *from, uv_tcp_t *to)
{
    *flow = (struct flow){.copy = copy, .from = (uv_stream_t *)from, .to = (uv_stream_t *)to};
    from->data = flow;
    uv_tcp_nodelay(from, true);
    uv_read_start(flow->from, on_allocate, on_read);
}

/* A client is always on loopback, where the pacing of an algorithm such as BBR only costs time.
 * Linux lets every user choose this one. */
static void stop_pacing(uv_tcp_t *client)
{
    static const char name[] = "reno";
    setsockopt(tcp_descriptor((uv_stream_t *)client), IPPROTO_TCP, TCP_CONGESTION, name,
               sizeof name - 1);
}

void stream_copy_start(const struct stream_copy_spec *spec, struct connections *list)
{
    struct stream_copy *const copy = memory_zeroed(sizeof *copy);
    copy->connection.end = end;
    copy->connection.destination = spec->destination;
    copy->open_handles = COUNT_OF(copy->flows) + 1;
    connections_join(list, &copy->connection);
    uv_timer_init(uv_default_loop(), &copy->timer);
    uv_timer_start(&copy->timer, on_tick, TICK_MS, TICK_MS);
    uv_tcp_keepalive(spec->server, true, KEEPALIVE_SECONDS);
    stop_pacing(spec->client);
    open_flow(copy, &copy->flows[0], spec->client, spec->server);
    open_flow(copy, &copy->flows[1], spec->server, spec->client);
    if (spec->request != NULL) {
        copy->flows[0].head = spec->request;
        copy->flows[1].head = head_create(HTTP_RESPONSE);
        copy->flows[1].awaits_head = true;
    }
    pass_on(&copy->flows[0], spec->to_server);
    pass_on(&copy->flows[1], spec->to_client);
}
