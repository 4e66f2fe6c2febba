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

bool port_list_has(const struct port_list *ports, uint16_t port);

struct network;

/* `source` must outlast the network. Nothing is allowed yet. */
struct network *network_open(struct socket_source *source);

/* Serves programs that do not use a proxy too (transparent.h). Returns false and sets errno. */
bool network_open_to_all(struct network *network);

/* Returns NULL, or the cause and the cure if the two name more ports than can be forwarded. The
 * caller frees it. */
char *network_check(const struct hostname_rules *rules, const struct port_list *published);

/* Copies both. New connections follow the rules at once, and open ones that a rule denies are
 * reset. Each of the host's loopback ports that a rule allows is forwarded inside, and each
 * `published` port inside opens on the host's loopback. A port that is in use is logged once, and
 * tried again for each later command. */
void network_configure(struct network *network, const struct hostname_rules *rules,
                       const struct port_list *published);

/* Adds the cause and the cure for each port that could not listen when it was last tried. */
void network_list_failures(const struct network *network, struct strings *published,
                           struct strings *forwarded);

/* The published ports that are open on the host now. */
struct port_list network_published_ports(const struct network *network);

/* Returns 0 if the port could be published now, and otherwise the errno of bind(). */
int network_try_port(uint16_t port);

/* Ends every connection. Close its proxies first. */
void network_close(struct network *network);

#endif
