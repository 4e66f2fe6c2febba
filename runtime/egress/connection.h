/* TCP sockets on the loop, and the lists through which connections are counted and ended. */
#ifndef RUNTIME_EGRESS_CONNECTION_H
#define RUNTIME_EGRESS_CONNECTION_H

#include "runtime/egress/address.h"
#include "runtime/egress/endpoint.h"
#include "runtime/egress/source.h"

#include <sys/queue.h>
#include <uv.h>

enum { CONNECTIONS_PER_NETWORK = 512, CONNECTIONS_IN_ALL = 1024 };

/* The most that is read at once, and so the most that a stream copy keeps for each direction. */
enum { TCP_CHUNK_BYTES = 256 * 1024 };

/* Where the rules let a connection go. A zeroed one stands for the sandbox's own loopback. */
struct destination {
    struct endpoint target;
    struct address address;
    bool is_chained; /* It goes through the upstream proxy, and the address is unknown. */
};

struct connection;

/* A zeroed one is empty. */
struct connections {
    LIST_HEAD(, connection) members;
    size_t count;
};

/* Embedded in whatever holds a client's socket. */
struct connection {
    /* Closes its sockets and leaves the list. */
    void (*end)(struct connection *connection);
    struct destination destination;

    struct connections *list;
    LIST_ENTRY(connection) entry;
};

void connections_join(struct connections *list, struct connection *connection);
void connections_leave(struct connection *connection);
void connections_end(struct connections *list);

/* Whether one more fits, beside a network's `relayed` ones and a listener's `waiting` ones. */
bool connections_have_room(const struct connections *relayed, const struct connections *waiting);

/* These two work in the namespace of `source`, or on the host's network if that is NULL. They
 * return 0, or a libuv error and then leave *socket NULL. */
int tcp_open(uv_tcp_t **socket, struct socket_source *source, int family);
int tcp_listen(uv_tcp_t **socket, struct socket_source *source, const union socket_address *name,
               uv_connection_cb on_connection);

/* For a connection callback, with its arguments. Returns NULL if there is no connection. */
uv_tcp_t *tcp_accept(uv_stream_t *listener, int status);

/* Gives every socket the same room to read into, so each read must be used before the next. */
void tcp_allocate(uv_handle_t *socket, size_t suggested, uv_buf_t *room);

int tcp_descriptor(const uv_stream_t *socket);

/* Closes and frees *socket unless it is NULL, and makes it NULL. */
void tcp_close(uv_tcp_t **socket);

#endif
