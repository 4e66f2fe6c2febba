/* Carries queued messages to MCP and replies back, on the loop, and never inside a host function.
 */
#ifndef HOST_CORE_CONNECTORS_DISPATCH_H
#define HOST_CORE_CONNECTORS_DISPATCH_H

#include "host/core/connectors/connector.h"

struct client;

/* `on_turn` is called on each turn of the loop, after what was queued has been dealt with. */
void dispatch_open(void (*on_turn)(void));

/* Makes the loop turn. Any thread, and safe in a signal handler. */
void dispatch_wake(void);

/* The steps of a shutdown: takes no more messages; answers those that have not started with 503;
 * cancels those that have. */
void dispatch_stop(void);
void dispatch_refuse_queued(void);
void dispatch_cancel_all(void);

/* Whether every message has had its reply. */
bool dispatch_is_idle(void);

/* Closes a connector's contexts. It is not called again. */
void dispatch_forget(const struct connector *connector);

/* For client.c, with the lock held: takes a new context; has the loop look at one. */
void dispatch_add(struct client *client);
void dispatch_attend(struct client *client);
bool dispatch_is_stopping(void);

#endif
