/* Calls to the service over one libcurl connection, to one address, driven by the connector's loop.
 * It has no time limits, follows no redirect and repeats nothing. */
#ifndef SONBAL_OPENAI_TRANSFER_H
#define SONBAL_OPENAI_TRANSFER_H

#include "lookup.h"

/* What a call goes through, in order. */
enum stage { STAGE_LOOKUP, STAGE_CONNECT, STAGE_PROXY, STAGE_TLS, STAGE_HTTP };

struct service_request {
    char suffix[64]; /* What follows the tunnel's path. */
    /* These make it a POST. They must last until the call has ended or been dropped. */
    const char *shard_token;
    const struct net_buffer *body;
    size_t reply_limit;
    uint64_t quiet_ms; /* The longest that the service may leave the call without progress. */
    uint64_t total_ms;
};

/* How a call ended. Valid during the function that gets it. */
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

struct transfer;

struct transfer_events {
    /* The call has reached `stage`, or bytes have moved there. */
    void (*progressed)(void *owner, enum stage stage);
    /* Never from inside transfer_send. It may close the transfer or, if `reusable`, send again. */
    void (*finished)(void *owner, const struct outcome *outcome, bool reusable);
    /* Between calls, the service has closed the connection. Close the transfer. */
    void (*hung_up)(void *owner);
};

/* `address` is the first hop's. Gives NULL if libcurl refuses. */
struct transfer *transfer_open(const struct lookup *lookup, const union socket_address *address,
                               const struct transfer_events *events, void *owner);

/* Begins a call. Only the first one connects. */
void transfer_send(struct transfer *transfer, const struct service_request *request);

/* Drops the connection and any call. No event follows. Takes NULL. */
void transfer_close(struct transfer *transfer);

#endif
