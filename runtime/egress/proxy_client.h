/* One client of a proxy, from its arrival until it is refused or handed to a stream copy. */
#ifndef RUNTIME_EGRESS_PROXY_CLIENT_H
#define RUNTIME_EGRESS_PROXY_CLIENT_H

#include "runtime/egress/dial.h"
#include "runtime/egress/edge.h"
#include "runtime/egress/proxy.h"

/* A proxy, as its clients see it. Ending `waiting` ends them. */
struct proxy_listener {
    struct network *network;
    struct refusals *refusals;
    bool logs_refusals;
    struct connections waiting;
    struct proxy_command *command; /* If it is set, the proxy is in the network's list. */
    LIST_ENTRY(proxy_listener) link;
    /* For unused_names.h. The second list is part of the first. */
    struct strings looked_up;
    struct strings connected_to;
};

/* Every connection of a command leaves through this, whether or not it came by the proxy's port. */
struct dial *proxy_dial(struct proxy_listener *proxy_listener, const struct endpoint *target,
                        struct dial_observer *observer);

/* These record how a connection went, for the command's result. */
void proxy_note_refusal(struct proxy_listener *proxy_listener, const struct endpoint *target,
                        const char *explanation);
void proxy_note_unreachable(struct proxy_listener *proxy_listener, const char *explanation);
void proxy_note_reached(struct proxy_listener *proxy_listener, const struct dial_result *result);
void proxies_note_closed_port(struct network *network, uint16_t port);

/* The process of each command that has started, newest first. The caller frees *processes. */
size_t proxies_list(const struct network *network, pid_t **processes);

/* The proxy of the command with that process, or NULL. */
struct proxy_listener *proxies_find(const struct network *network, pid_t process);

/* Takes the socket. */
void proxy_client_start(struct proxy_listener *proxy_listener, uv_tcp_t *client);

#endif
