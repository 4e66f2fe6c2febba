/* One private network as the server sees it: its rules, and the ports that cross its edge. */
#ifndef RUNTIME_EGRESS_NETWORK_H
#define RUNTIME_EGRESS_NETWORK_H

#include "runtime/egress/rules.h"
#include "runtime/egress/source.h"

enum { NETWORK_PORTS_MAX = 64 };

struct port_list {
    uint16_t items[NETWORK_PORTS_MAX];
    size_t count;
};

struct network;

/* `source` must outlast the network. Nothing is allowed yet. */
struct network *network_open(struct socket_source *source);

/* Copies both. New connections follow the rules at once, and open ones that a rule denies are
 * reset. Each of the host's loopback ports that a rule allows is forwarded inside, and each
 * `published` port inside opens on the host's loopback. A port that is in use is logged once, and
 * tried again for each later command. */
void network_configure(struct network *network, const struct hostname_rules *rules,
                       const struct port_list *published);

/* Ends every connection. Close its proxies first. */
void network_close(struct network *network);

#endif
