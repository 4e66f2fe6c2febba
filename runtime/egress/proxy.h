/* The HTTP proxy of one command. Each command has a port of its own on the private loopback, which
 * is how a refusal finds its command without any help from the program that was refused. */
#ifndef RUNTIME_EGRESS_PROXY_H
#define RUNTIME_EGRESS_PROXY_H

#include "runtime/egress/network.h"
#include "runtime/egress/refusals.h"

struct proxy;

/* Listens on *port. Refusals are added to `refusals` until proxy_close; if that is NULL, they are
 * logged. Gives NULL and sets errno on failure. */
struct proxy *proxy_open(struct network *network, struct refusals *refusals, uint16_t *port);

/* Stops listening. Established connections still deliver what was sent. */
void proxy_close(struct proxy *proxy);

/* Appends NAME=value for each variable that sends programs to the proxy on `port`. With
 * `for_loopback`, requests for localhost go there too, so that they can reach the host's services.
 */
void proxy_environment(uint16_t port, bool for_loopback, struct strings *environment);

#endif
