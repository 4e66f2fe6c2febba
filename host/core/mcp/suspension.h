/* A tool call of the stateless revision that outlives its request. That revision asks a client for
 * input by ending the request, and a command cannot be run twice. So the tool goes on, and its
 * result goes to the request with which the client returns. */
#ifndef HOST_CORE_MCP_SUSPENSION_H
#define HOST_CORE_MCP_SUSPENSION_H

#include "host/core/mcp/request.h"

/* Embedded in the suspension's owner. */
struct suspension_observer {
    /* Once: the result was delivered or given up, and the suspension is no longer valid. */
    void (*on_over)(struct suspension_observer *observer);
};

struct suspension;

/* Whether another can begin. suspension_make_room sees to that by cancelling the oldest call whose
 * client has not returned. */
bool suspension_has_room(void);
void suspension_make_room(void);

/* Takes the waiting call in `request` off its exchange. The client still waits, until
 * suspension_ask. Only a request with the same `digest` can resume it. */
struct suspension *suspension_begin(struct request *request, uint64_t digest,
                                    struct suspension_observer *observer);

/* Whether a request waits for its result now. */
bool suspension_is_awaited(const struct suspension *suspension);

/* Answers that request with "input_required", these inputRequests, and a new requestState. */
void suspension_ask(struct suspension *suspension, const json_t *inputs);

/* The observer of the suspension that a requestState names, or NULL. `state` may be NULL. */
struct suspension_observer *suspension_find(const char *state, uint64_t digest);

/* Uses up the requestState, and gives the tool's result to `request`, now or when there is one. */
void suspension_resume(struct suspension *suspension, struct request *request);

#endif
