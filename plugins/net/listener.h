/* A listening TCP socket on exactly one address. */
#ifndef SONBAL_NET_LISTENER_H
#define SONBAL_NET_LISTENER_H

#include "net/address.h"
#include "net/loop.h"

struct net_listener;

/* The descriptor is the callee's, for net_stream_adopt or close. */
typedef void net_accepted_fn(void *owner, int descriptor, const struct address *peer);

/* Binds and listens. Returns NULL, with errno set, on failure. "::" takes IPv4 peers too, which
 * then have mapped addresses. When descriptors run out, peers wait in the kernel's queue. */
struct net_listener *net_listener_open(struct net_loop *loop, const union socket_address *address,
                                       net_accepted_fn *accepted, void *owner);

/* The port that was bound, which matters when 0 was asked for. */
uint16_t net_listener_port(const struct net_listener *listener);

/* Takes NULL. Not from inside `accepted`. */
void net_listener_close(struct net_listener *listener);

#endif
