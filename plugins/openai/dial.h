/* Makes one connection to the service: name lookup, TCP, the proxy's CONNECT and TLS. */
#ifndef SONBAL_OPENAI_DIAL_H
#define SONBAL_OPENAI_DIAL_H

#include "lookup.h"
#include "net/http.h"
#include "net/stream.h"

/* What a call goes through, in order. */
enum stage { STAGE_LOOKUP, STAGE_CONNECT, STAGE_PROXY, STAGE_TLS, STAGE_HTTP };

/* Gives away the open stream; or gives NULL and why the dial's `stage` failed. */
typedef void dial_fn(void *owner, struct net_stream *stream, const char *cause);

/* Start one with the first three members set, and with `timer` initialized and the dial as its
 * data. */
struct dial {
    struct lookup *lookup;
    dial_fn *finished;
    void *owner;
    enum stage stage;
    /* Private. */
    struct addresses addresses;
    size_t tried;
    struct net_stream *stream;
    struct net_http proxy_reply;
    uv_timer_t timer;
};

/* `finished` is called once, within a bounded time, and not from inside this. */
void dial_start(struct dial *dial);

/* Ends a dial, if one is under way, without calling `finished`. */
void dial_cancel(struct dial *dial);

#endif
