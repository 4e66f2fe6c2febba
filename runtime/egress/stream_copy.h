/* Copies bytes both ways between two sockets, in flat memory, until both directions have ended. */
#ifndef RUNTIME_EGRESS_STREAM_COPY_H
#define RUNTIME_EGRESS_STREAM_COPY_H

#include "runtime/base/buffer.h"
#include "runtime/egress/connection.h"
#include "runtime/egress/head.h"

struct stream_copy_spec {
    uv_tcp_t *client;
    uv_tcp_t *server;
    struct destination destination;
    /* Sent ahead of what is read. */
    struct bytes to_client;
    struct bytes to_server;
    /* For plain HTTP, the request's head, which the stream copy takes. The stream copy then
     * rewrites the response's head, and checks a chunked body in either direction. NULL for a
     * tunnel. */
    struct head *request;
};

/* Takes both sockets, neither of which may be reading. The stream copy ends by itself or with
 * `list`. */
void stream_copy_start(const struct stream_copy_spec *spec, struct connections *list);

#endif
