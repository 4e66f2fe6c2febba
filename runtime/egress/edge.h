/* What a network shares with the proxies and forwarded ports at its edge. */
#ifndef RUNTIME_EGRESS_EDGE_H
#define RUNTIME_EGRESS_EDGE_H

#include "runtime/egress/connection.h"
#include "runtime/egress/network.h"

/* A rule for localhost takes two, one for each family. */
enum { NETWORK_FORWARDS_MAX = 3 * NETWORK_PORTS_MAX };

struct network {
    struct socket_source *source;
    struct hostname_rules rules;
    struct connections relayed;
    struct forward *forwards[NETWORK_FORWARDS_MAX];
    size_t forward_count;
    LIST_HEAD(, proxy_listener) proxies; /* One for each command, newest first. */
    struct transparent *transparent;     /* NULL unless network_open_to_all has succeeded. */
};

/* Tries again each forwarded port that could not listen. */
void network_retry_ports(struct network *network);

/* Whether this port of the network's loopback leads to the host's. */
bool network_forwards_port(const struct network *network, uint16_t port);

#endif
