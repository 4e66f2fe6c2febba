/* The HTTP proxy through which the host itself must connect, and the hosts that bypass it. All
 * pure. */
#ifndef RUNTIME_EGRESS_UPSTREAM_H
#define RUNTIME_EGRESS_UPSTREAM_H

#include "runtime/egress/endpoint.h"

enum { UPSTREAM_URL_BYTES_MAX = 4096, UPSTREAM_BYPASSES_MAX = 1024 };

/* A zeroed one means that there is no such proxy. */
struct upstream {
    struct endpoint proxy;
    char *login; /* The whole Proxy-Authorization line, or NULL. It is a secret. */
    struct strings bypasses;
};

/* Each returns NULL, or static text that says what is wrong and what to do, and never quotes the
 * input. The second takes one entry in the syntax of no_proxy. */
const char *upstream_set_url(struct upstream *upstream, const char *url);
const char *upstream_add_bypass(struct upstream *upstream, const char *entry);

/* Adds the entries of a no_proxy value, which commas or blanks separate. */
void upstream_split_bypasses(const char *list, struct strings *entries);

bool upstream_is_set(const struct upstream *upstream);

/* Whether a connection to `target` goes through the proxy. One to localhost never does. */
bool upstream_carries(const struct upstream *upstream, const struct endpoint *target);

struct upstream upstream_copy(const struct upstream *upstream);
void upstream_free(struct upstream *upstream);

#endif
