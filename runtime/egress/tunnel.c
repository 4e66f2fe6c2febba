#include "runtime/egress/tunnel.h"

#include "runtime/egress/connection.h"

/* What follows the head is the target's, such as an ssh server's greeting. */
static void allocate_byte(uv_handle_t *socket, size_t suggested, uv_buf_t *room)
{
    tcp_allocate(socket, suggested, room);
    room->len = 1;
}

static void on_read(uv_stream_t *socket, ssize_t count, const uv_buf_t *room)
{
    struct tunnel *const tunnel = socket->data;
    struct bytes data = {room->base, count > 0 ? (size_t)count : 0};
    const enum head_state state = head_feed(tunnel->response, &data);
    if (count >= 0 && state == HEAD_PARTIAL) {
        return;
    }
    uv_read_stop(socket);
    const int error = count < 0 ? (int)count : UV_EPROTO;
    tunnel->on_answer(tunnel, state == HEAD_COMPLETE ? head_status(tunnel->response) : error);
}

int tunnel_request(struct tunnel *tunnel, uv_tcp_t *socket, const struct endpoint *target,
                   const char *login)
{
    struct buffer request = {0};
    buffer_printf(&request, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n%s\r\n", target->host,
                  target->port, target->host, target->port, login != NULL ? login : "");
    /* It is the socket's first write and is short, so the kernel takes it whole. */
    const uv_buf_t all = uv_buf_init(request.data, (unsigned)request.length);
    const int sent = uv_try_write((uv_stream_t *)socket, &all, 1);
    buffer_free(&request);
    if (sent != (int)all.len) {
        return sent < 0 ? sent : UV_ENOBUFS;
    }
    tunnel_free(tunnel);
    tunnel->response = head_create(HTTP_RESPONSE);
    socket->data = tunnel;
    return uv_read_start((uv_stream_t *)socket, allocate_byte, on_read);
}

void tunnel_free(struct tunnel *tunnel)
{
    head_free(tunnel->response);
    tunnel->response = NULL;
}
