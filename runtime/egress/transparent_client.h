/* One held connection, from its SYN until it is refused or handed to a stream copy. */
#ifndef RUNTIME_EGRESS_TRANSPARENT_CLIENT_H
#define RUNTIME_EGRESS_TRANSPARENT_CLIENT_H

#include "runtime/egress/handshake.h"
#include "runtime/egress/proxy_client.h"

struct transparent_listener {
    struct network *network;
    int raw;
    LIST_HEAD(, transparent_client) clients;
    /* Those whose command is not known yet. The others wait in the list of that command's proxy. */
    struct connections unowned;
};

/* Does nothing if this connection is held already. */
void transparent_client_start(struct transparent_listener *listener,
                              const struct handshake *handshake, const struct endpoint *target);

#endif
