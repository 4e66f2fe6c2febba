/* How a connection waits while the user is asked about its target. */
#ifndef RUNTIME_EGRESS_ASKER_H
#define RUNTIME_EGRESS_ASKER_H

#include "runtime/egress/endpoint.h"

#include <sys/queue.h>

/* Embedded in whatever waits. To give up, remove it from its list; the question stays. */
struct answer_waiter {
    /* Once, after it has left the list. `cause` says why the answer is no. It is NULL after a yes,
     * and when the rules have changed, and they then decide. */
    void (*on_answer)(struct answer_waiter *waiter, const char *cause);
    bool may_be_anothers; /* The connection could be any of several commands'. */
    LIST_ENTRY(answer_waiter) link;
};

/* Embedded in what stands for the command whose connections these are. */
struct asker {
    /* Adds the waiter to a list and returns NULL, or returns static text that says why the target
     * is refused at once. It calls nothing back before it returns. */
    const char *(*ask)(struct asker *asker, const struct endpoint *target,
                       struct answer_waiter *waiter);
};

#endif
