/* A kept-alive connection to the service. It carries one call at a time, tries each of the
 * service's addresses when it must connect, and keeps the time limits. */
#ifndef SONBAL_OPENAI_LINK_H
#define SONBAL_OPENAI_LINK_H

#include "transfer.h"

enum link_state { LINK_CLOSED, LINK_IDLE, LINK_CALLING };

/* May start the link's next call, but may not free it. */
typedef void link_fn(void *owner, const struct outcome *outcome);

struct link {
    enum link_state state;
    /* Private. */
    link_fn *finished;
    void *owner;
    struct lookup *lookup;
    struct addresses addresses;
    size_t tried;
    struct transfer *transfer;
    struct service_request request;
    enum stage stage;
    uv_timer_t timer;
    uint64_t give_up_at;
    uint64_t idle_since;
};

void link_init(struct link *link, struct lookup *lookup, link_fn *finished, void *owner);

/* Sends a call on a closed or idle link. `finished` follows, not from inside this. */
void link_call(struct link *link, const struct service_request *request);

/* Drops the connection and any call, without `finished`. The link can be used again, or freed. */
void link_close(struct link *link);

#endif
