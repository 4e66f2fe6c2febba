/* MCP as the connectors see it: one message in, and exactly one reply out. */
#ifndef HOST_CORE_MCP_EXCHANGE_H
#define HOST_CORE_MCP_EXCHANGE_H

#include "host/core/mcp/session.h"
#include "runtime/base/buffer.h"

#include <sonbal/connector.h>

struct request;

/* What MCP keeps for a client context. */
struct peer {
    enum sonbal_transport transport;
    enum revision revision;    /* For a message that names none, and has no session. */
    struct origin_name client; /* On a stream, as initialize gave it. */
    bool shows_forms;          /* On a stream: initialize declared elicitation. */
    struct sessions sessions;
    TAILQ_HEAD(, exchange) exchanges;
};

/* Embed a zeroed one, and set the first two functions. */
struct exchange {
    void (*on_notification)(struct exchange *exchange, struct bytes body);
    /* Once, and last; it can come before exchange_start returns. `session` is NULL or a new id. */
    void (*on_reply)(struct exchange *exchange, unsigned status, struct bytes body,
                     const char *session);
    /* Optional. Whether a large reply should wait, because the client is not reading. */
    bool (*is_paused)(const struct exchange *exchange);
    uint64_t deadline_ms; /* Optional. As in struct call. */
    struct origin origin; /* Optional. Its client is filled in from the session. */

    struct peer *peer;
    TAILQ_ENTRY(exchange) link;
    TAILQ_HEAD(, request) requests;
    unsigned holds; /* One for each request, and one for each function that is at work on it. */
    bool is_batch;
    unsigned status;
    struct buffer reply;
    ptrdiff_t counted; /* What `reply` counts for among the unread bytes. */
    struct secret new_session;
};

void peer_open(struct peer *peer, enum sonbal_transport transport);

/* Only when it has no exchange left. */
void peer_close(struct peer *peer);

/* The message is not needed once this returns. */
void exchange_start(struct exchange *exchange, struct peer *peer,
                    const struct sonbal_message *message);

void exchange_abandon(struct exchange *exchange, enum sonbal_abandon_reason reason);

/* The reply goes out when the last hold is dropped. */
void exchange_hold(struct exchange *exchange);
void exchange_drop(struct exchange *exchange);

#endif
