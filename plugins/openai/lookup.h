/* The addresses of the first hop. Each lookup runs on a thread that nobody waits for, and the last
 * addresses found stay in use meanwhile, so a dead name server holds up no answer and no stop.
 * libcurl's own resolver would forget those addresses, and wait for its thread. */
#ifndef SONBAL_OPENAI_LOOKUP_H
#define SONBAL_OPENAI_LOOKUP_H

#include "config.h"
#include "net/address.h"
#include "net/loop.h"

#define ADDRESSES_MAX 6U

struct addresses {
    size_t count;
    union socket_address each[ADDRESSES_MAX];
};

/* Start one with `loop` and `config` set. It is what every connection is made from. */
struct lookup {
    struct net_loop *loop;
    const struct config *config;
    struct addresses known; /* The best comes first. Once there are some, there always are. */
    const char *cause;      /* Why the last lookup failed. */
    /* If set, it is cleared and called with `waiter` when a lookup ends. One is enough: until there
     * are addresses, only one connection is wanted. */
    uv_timer_cb finished;
    uv_timer_t *waiter;
    /* Private. */
    uv_poll_t *poll; /* NULL unless a lookup is running. */
    int descriptor;
};

/* Starts a lookup unless one is running. Returns false, with `cause` set, if it cannot. */
bool lookup_refresh(struct lookup *lookup);

/* Moves an address that worked to the front, if it is known. */
void lookup_prefer(struct lookup *lookup, const union socket_address *address);

void lookup_close(struct lookup *lookup);

#endif
