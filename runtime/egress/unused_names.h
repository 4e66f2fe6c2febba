/* Names that a command looked up and never connected to. It got a placeholder address for each,
 * which only its result can tell it. */
#ifndef RUNTIME_EGRESS_UNUSED_NAMES_H
#define RUNTIME_EGRESS_UNUSED_NAMES_H

#include "runtime/egress/proxy_client.h"

/* A query does not say whose it is, so it counts as the newest command's. */
void unused_names_add(struct network *network, const char *host);

/* Some command has connected to the host. */
void unused_names_remove(struct network *network, const char *host);

/* When the command has ended: lists as refused each name that no port is open to, gives the others
 * a note, and frees them. */
void unused_names_report(struct proxy_listener *proxy_listener);

#endif
