/* The poll loop. It hands over all of one batch before it asks for the next, and asks only while
 * there is room, so that commands wait at the service and none is dropped here. */
#ifndef SONBAL_OPENAI_POLLER_H
#define SONBAL_OPENAI_POLLER_H

#include "commands.h"

enum poller_state {
    POLLER_HANDING_OVER, /* What is left of the batch, if anything, waits for room. */
    POLLER_CALLING,
    POLLER_RESTING,
    POLLER_CLOSED,
};

/* Private. */
struct poller {
    const struct sonbal_host *host;
    struct lookup *lookup;
    struct commands *commands;
    enum poller_state state;
    struct link link;
    uv_timer_t timer;
    struct net_task next_poll;
    struct net_buffer batch;
    struct scan rest;
    uint64_t called_at;
    uint64_t received_at;
    unsigned failures;
    struct state_line line;
};

void poller_init(struct poller *poller, const struct sonbal_host *host, struct lookup *lookup,
                 struct commands *commands);

/* Starts polling, or goes on if it was waiting for room. */
void poller_resume(struct poller *poller);

/* Ends polling for good. It may be called again. */
void poller_close(struct poller *poller);

#endif
