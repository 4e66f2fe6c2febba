/* The DNS answers of a private network. Each name gets a placeholder address from 198.18.0.0/15,
 * and is never looked up for that. A connection to the address then tells which host to judge.
 * All pure. */
#ifndef RUNTIME_EGRESS_NAMES_H
#define RUNTIME_EGRESS_NAMES_H

#include "runtime/egress/endpoint.h"

/* Past this, the oldest name is forgotten. Its address leads nowhere until 30 times as many names
 * have followed. */
enum { NAMES_MAX = 4096 };

/* A zeroed one is empty. */
struct names {
    struct strings ring;
    uint64_t issued;
};

/* Appends the reply to a DNS query, or nothing if `query` is not one. Returns the name that it
 * gave a placeholder, which is valid until the next call; or NULL. */
const char *names_answer(struct names *names, struct bytes query, struct buffer *reply);

/* Finds what a connection to `name` means: the host that has this placeholder, or else the address
 * itself. Returns false for an address in the placeholders' range that no name has. */
bool names_find_target(const struct names *names, const struct sockaddr_in *name,
                       struct endpoint *target);

void names_free(struct names *names);

#endif
