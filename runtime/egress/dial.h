/* Makes one connection, trying a target's addresses in turn. */
#ifndef RUNTIME_EGRESS_DIAL_H
#define RUNTIME_EGRESS_DIAL_H

#include "runtime/egress/asker.h"
#include "runtime/egress/connection.h"
#include "runtime/egress/rules.h"
#include "runtime/egress/source.h"

#include <uv.h>

struct dial_result {
    uv_tcp_t *socket; /* Becomes the callee's. If it is NULL, the others say why. */
    char *refusal;    /* Its explanation, if the rules were in the way; or NULL. */
    char *failure;    /* Otherwise a sentence that says what went wrong. */
    int error;        /* From libuv. */
    /* Set if the socket leads to the upstream proxy itself; see `takes_gateway`. It is the line for
     * head_address_to_proxy, which may be empty. */
    const char *gateway_login;
    struct destination destination;
};

struct dial;

/* Embedded in the dial's owner. */
struct dial_observer {
    /* Once, and never from within the call that starts the dial, which is then no longer valid. */
    void (*on_dialled)(struct dial_observer *observer, const struct dial_result *result);
    /* The connection is for one plain HTTP request. If the upstream proxy refuses a tunnel, as most
     * do for port 80, a connection to that proxy will do. */
    bool takes_gateway;
    /* Where the rules ask, the dial waits for the user's answer; without this, it is refused. It
     * must last until the dial has asked, which for a name that asks is at the dial's start. */
    struct asker *asker;
    bool may_be_anothers; /* As in struct answer_waiter. */
};

/* The only way out of a sandbox. The name is looked up once, and each address is judged just
 * before that same address is dialled. `rules` may change, but must outlast the dial. */
struct dial *dial_outside(const struct hostname_rules *rules, const struct endpoint *target,
                          struct dial_observer *observer);

/* As dial_outside, or through the upstream proxy if that carries the target. The proxy then looks
 * the name up, so only the name is judged. Where the rules allow everything that they do not deny,
 * commands expect one localhost for their own servers and the host's, so the sandbox's loopback is
 * tried first. */
struct dial *dial_for_proxy(const struct hostname_rules *rules, struct socket_source *source,
                            const struct endpoint *target, struct dial_observer *observer);

/* Dials a port on a sandbox's own loopback. */
struct dial *dial_inside(struct socket_source *source, uint16_t port,
                         struct dial_observer *observer);

/* Words a failure. The caller frees the text. */
char *dial_explain_failure(const struct endpoint *target, const char *cause);

void dial_cancel(struct dial *dial);

#endif
