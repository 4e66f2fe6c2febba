/* A kept-alive connection to the service. It carries one call at a time and dials when it must.
 * It follows no redirect and repeats nothing. */
#ifndef SONBAL_OPENAI_LINK_H
#define SONBAL_OPENAI_LINK_H

#include "dial.h"

/* How a call ended. Valid during the link's `finished`. */
struct outcome {
    unsigned status;   /* 0 if no whole reply came. */
    enum stage stage;  /* Where it then failed. Before STAGE_HTTP, none of it was written. */
    const char *cause; /* And why. */
    /* A connection that had served before was closed with no reply, as idle ones are. */
    bool stale;
    uint64_t head_at;        /* When the reply's headers arrived. */
    const char *retry_after; /* The header, or NULL. */
    struct net_buffer *body; /* The callee may take it, and leave a zeroed one. */
};

struct service_request {
    const char *suffix;      /* What follows the tunnel's path. */
    const char *shard_token; /* With `body`, makes it a POST. */
    const struct net_buffer *body;
    size_t reply_limit;
    uint64_t quiet_ms; /* The longest that the service may leave the call without progress. */
    uint64_t total_ms;
};

enum link_state { LINK_CLOSED, LINK_DIALING, LINK_IDLE, LINK_CALLING };

/* May start the link's next call, but may not free it. */
typedef void link_fn(void *owner, const struct outcome *outcome);

struct link {
    enum link_state state;
    /* Private. */
    link_fn *finished;
    void *owner;
    struct dial dial;
    struct net_stream *stream;
    struct net_buffer request; /* Until there is a stream to take it. */
    struct net_http reply;
    uv_timer_t timer;
    uint64_t quiet_ms;
    uint64_t give_up_at;
    uint64_t head_at;
    uint64_t idle_since;
    bool unproven; /* It is being reused, and has not been heard from. */
};

void link_init(struct link *link, struct lookup *lookup, link_fn *finished, void *owner);

/* Copies and sends a call on a closed or idle link. `finished` follows, not from inside this. */
void link_call(struct link *link, const struct service_request *call);

/* Drops the connection and any call, without `finished`. The link can be used again, or freed. */
void link_close(struct link *link);

#endif
