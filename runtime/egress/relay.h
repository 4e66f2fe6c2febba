/* Copies bytes both ways between two sockets, in flat memory, until both directions have ended. */
#ifndef RUNTIME_EGRESS_RELAY_H
#define RUNTIME_EGRESS_RELAY_H

#include "runtime/base/buffer.h"
#include "runtime/egress/connection.h"
#include "runtime/egress/head.h"

struct relay_plan {
    uv_tcp_t *client;
    uv_tcp_t *server;
    /* Sent ahead of what is read. */
    struct bytes to_client;
    struct bytes to_server;
    /* For plain HTTP, the request's head, which the relay takes. The relay then rewrites the
     * response's head, and checks a chunked body in either direction. NULL for a tunnel. */
    struct head *request;
};

/* Takes both sockets, neither of which may be reading. The relay ends by itself or with `list`. */
void relay_start(const struct relay_plan *plan, struct connections *list);

#endif
