/* Asks the user, from the loop, and waits a bounded time for the answer. */
#ifndef HOST_LAYERS_APPROVALS_APPROVAL_H
#define HOST_LAYERS_APPROVALS_APPROVAL_H

#include "host/layers/approvals/approval_store.h"

enum question_kind { QUESTION_CALL, QUESTION_GRANT };

/* All of it is copied. */
struct question {
    enum question_kind kind;
    const char *root;
    const char *folder;  /* Where a call would run, relative to the root; NULL for a grant. */
    const char *program; /* Its path on the host. */
    const char *reason;
    const struct strings *arguments; /* With the tool's name first. */
    const struct strings *variables; /* Those that the caller set, as NAME=value; or NULL. */
};

/* Embedded in whatever waits. */
struct approval_observer {
    /* Once, and not before approval_ask returns. The approval is then gone. `refusal` is NULL if it
     * was approved, and otherwise the cause and the next step. */
    void (*on_answer)(struct approval_observer *observer, const char *refusal);
};

struct approval;

struct approval *approval_ask(const struct question *question, struct approval_observer *observer);

const char *approval_id(const struct approval *approval);

/* Takes the question back. The observer hears of it soon, as a refusal. */
void approval_withdraw(struct approval *approval);

#endif
