/* Spreads the making of large answers over turns of the event loop.
 *
 * Encoding one answer can take tens of milliseconds, and hundreds can fall due together. They are
 * made in order, a few in each turn, so that other messages are served in between. An answer also
 * waits here while its client is known not to be reading. */
#ifndef HOST_CORE_TOOLS_PACING_H
#define HOST_CORE_TOOLS_PACING_H

#include "host/core/tools/tool.h"

#include <sys/queue.h>

/* Embedded in whatever makes the answer. Set the first three members. */
struct paced_answer {
    const struct call *call;
    size_t bytes; /* About how much output it will hold. */
    /* Called once, perhaps before pacing_add returns. It may free this struct. */
    void (*make)(struct paced_answer *answer);
    TAILQ_ENTRY(paced_answer) link;
};

void pacing_add(struct paced_answer *answer);

/* Takes back an answer that has not been made. */
void pacing_remove(struct paced_answer *answer);

/* Looks again at the answers that wait for their clients. */
void pacing_resume(void);

#endif
