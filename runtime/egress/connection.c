#include "runtime/egress/connection.h"

#include "net/handle.h"
#include "runtime/base/io.h"

#include <errno.h>
#include <stdlib.h>

static size_t total;

void connections_join(struct connections *list, struct connection *connection)
{
    connection->list = list;
    LIST_INSERT_HEAD(&list->members, connection, entry);
    list->count++;
    total++;
}

void connections_leave(struct connection *connection)
{
    LIST_REMOVE(connection, entry);
    connection->list->count--;
    connection->list = NULL;
    total--;
}

void connections_end(struct connections *list)
{
    while (!LIST_EMPTY(&list->members)) {
        LIST_FIRST(&list->members)->end(LIST_FIRST(&list->members));
    }
}

bool connections_have_room(const struct connections *relayed, const struct connections *waiting)
{
    return relayed->count + waiting->count < CONNECTIONS_PER_NETWORK && total < CONNECTIONS_IN_ALL;
}

static uv_tcp_t *create(void)
{
    uv_tcp_t *const socket = memory_zeroed(sizeof *socket);
    uv_tcp_init(uv_default_loop(), socket);
    return socket;
}

int tcp_open(uv_tcp_t **socket, struct socket_source *source, int family)
{
    *socket = create();
    if (source == NULL) {
        return 0;
    }
    int descriptor = source->make(source, family, SOCK_STREAM, 0);
    const int status = descriptor < 0 ? -errno : uv_tcp_open(*socket, descriptor);
    if (status != 0) {
        io_close(&descriptor);
        tcp_close(socket);
    }
    return status;
}

int tcp_listen(uv_tcp_t **socket, struct socket_source *source, const union socket_address *name,
               uv_connection_cb on_connection)
{
    int status = tcp_open(socket, source, name->any.sa_family);
    if (status == 0) {
        status = uv_tcp_bind(*socket, &name->any, 0);
    }
    if (status == 0) {
        status = uv_listen((uv_stream_t *)*socket, CONNECTIONS_PER_NETWORK, on_connection);
    }
    if (status != 0) {
        tcp_close(socket);
    }
    return status;
}

uv_tcp_t *tcp_accept(uv_stream_t *listener, int status)
{
    uv_tcp_t *socket = create();
    if (status != 0 || uv_accept(listener, (uv_stream_t *)socket) != 0) {
        tcp_close(&socket);
    }
    return socket;
}

void tcp_allocate(uv_handle_t *socket, size_t suggested, uv_buf_t *room)
{
    static char chunk[TCP_CHUNK_BYTES];
    (void)socket;
    (void)suggested;
    *room = uv_buf_init(chunk, sizeof chunk);
}

int tcp_descriptor(const uv_stream_t *socket)
{
    uv_os_fd_t descriptor = -1;
    uv_fileno((const uv_handle_t *)socket, &descriptor);
    return descriptor;
}

void tcp_close(uv_tcp_t **socket)
{
    if (*socket != NULL) {
        net_close_and_free((uv_handle_t *)*socket, *socket);
        *socket = NULL;
    }
}
