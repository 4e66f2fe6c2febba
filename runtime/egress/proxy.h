/* The HTTP proxy of one command. Each command has a port of its own on the private loopback, which
 * is how a refusal finds its command without any help from the program that was refused. */
#ifndef RUNTIME_EGRESS_PROXY_H
#define RUNTIME_EGRESS_PROXY_H

#include "runtime/egress/asker.h"
#include "runtime/egress/network.h"
#include "runtime/egress/refusals.h"

#include <sys/types.h>

struct proxy;

/* The command that a proxy serves, for the connections that do not come through the proxy's port.
 * Embed a zeroed one, set `process`, and free `unreachable` in the end. */
struct proxy_command {
    /* The process from which all of the command's descend, or 0 if it has not started. */
    pid_t (*process)(const struct proxy_command *command);
    struct asker *asker; /* Optional. Asks the user about the command's connections. */
    /* A line for each of the first REFUSALS_MAX allowed hosts that could not be reached. */
    struct strings unreachable;
    /* The ports of the network's loopback at which the kernel refused anyone while it ran. */
    struct port_list closed_ports;
    struct endpoint reached; /* The last host outside that it connected to; port 0 if none. */
};

/* Listens on *port. Refusals are added to `refusals` until proxy_close; if that is NULL, they are
 * logged. Gives NULL and sets errno on failure. */
struct proxy *proxy_open(struct network *network, struct refusals *refusals, uint16_t *port);

/* `command` must outlast the proxy. */
void proxy_serve_command(struct proxy *proxy, struct proxy_command *command);

/* Stops listening. Established connections still deliver what was sent. */
void proxy_close(struct proxy *proxy);

/* Appends NAME=value for each variable that sends programs to the proxy on `port`. With
 * `for_loopback`, requests for localhost go there too, so that they can reach the host's services.
 */
void proxy_environment(uint16_t port, bool for_loopback, struct strings *environment);

#endif
