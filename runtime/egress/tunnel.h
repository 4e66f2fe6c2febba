/* Asks an upstream proxy for a tunnel, with CONNECT. */
#ifndef RUNTIME_EGRESS_TUNNEL_H
#define RUNTIME_EGRESS_TUNNEL_H

#include "runtime/egress/head.h"

#include <uv.h>

/* Embed a zeroed one, and set `on_answer`. */
struct tunnel {
    /* Once. `status` is the proxy's, or a libuv error. No byte after its head has been read. */
    void (*on_answer)(struct tunnel *tunnel, int status);
    struct head *response;
};

/* `socket` is connected to the proxy, and stays the caller's. `login` is as in struct upstream.
 * Returns 0, or a libuv error and then calls nothing back. */
int tunnel_request(struct tunnel *tunnel, uv_tcp_t *socket, const struct endpoint *target,
                   const char *login);

/* Close the socket too, unless there has been an answer. */
void tunnel_free(struct tunnel *tunnel);

#endif
