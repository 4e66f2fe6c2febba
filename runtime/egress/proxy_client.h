/* One client of a proxy, from its arrival until it is refused or handed to a stream copy. */
#ifndef RUNTIME_EGRESS_PROXY_CLIENT_H
#define RUNTIME_EGRESS_PROXY_CLIENT_H

#include "runtime/egress/edge.h"
#include "runtime/egress/refusals.h"

/* A proxy, as its clients see it. Ending `waiting` ends them. */
struct proxy_listener {
    struct network *network;
    struct refusals *refusals;
    bool logs_refusals;
    struct connections waiting;
};

/* Takes the socket. */
void proxy_client_start(struct proxy_listener *proxy_listener, uv_tcp_t *client);

#endif
