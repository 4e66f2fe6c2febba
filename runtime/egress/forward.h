/* A loopback port on one side of a sandbox's edge that leads to the same port on the other. */
#ifndef RUNTIME_EGRESS_FORWARD_H
#define RUNTIME_EGRESS_FORWARD_H

#include "runtime/egress/edge.h"

enum forward_kind {
    FORWARD_HOST_PORT, /* Listens inside, and dials the host as far as the rules allow. */
    FORWARD_PUBLISHED, /* Listens on the host, and dials inside. */
};

struct forward_route {
    enum forward_kind kind;
    struct address address; /* Where it listens, at the target's port. */
    struct endpoint target; /* Only its port counts for FORWARD_PUBLISHED. */
};

struct forward;

/* It does not listen yet. */
struct forward *forward_open(struct network *network, const struct forward_route *route);

/* Starts listening, unless it does already. A failure is logged once. */
void forward_listen(struct forward *forward);

/* If it could not listen, adds the cause and the cure to the list for its kind. */
void forward_list_failure(const struct forward *forward, struct strings *published,
                          struct strings *forwarded);

/* Whether two routes would listen in the same place. */
bool forward_routes_collide(const struct forward_route *first, const struct forward_route *second);

/* If `route` listens where the forward does, the forward takes it on, and true is returned. */
bool forward_adopt(struct forward *forward, const struct forward_route *route);

/* The port on which it listens on the host now, or 0. */
uint16_t forward_published_port(const struct forward *forward);

bool forward_leads_to_host(const struct forward *forward, uint16_t port);

/* Established connections go on. */
void forward_close(struct forward *forward);

#endif
