/* Asks the user whether a root's commands may have an access, and puts the answer into force. */
#ifndef HOST_LAYERS_SANDBOX_ACCESS_QUESTION_H
#define HOST_LAYERS_SANDBOX_ACCESS_QUESTION_H

#include "host/layers/approvals/approval_store.h"
#include "host/layers/sandbox/access.h"
#include "host/layers/sandbox/root_sandbox.h"
#include "runtime/egress/asker.h"

/* All of it is copied. */
struct access_request {
    const struct access *access;
    const struct strings *arguments; /* Of the command that needs it; or NULL. */
    const struct strings *details;   /* More lines to show; or NULL. */
    const char *reason;              /* The model's own words; or NULL. */
    const json_t *sender;            /* As in struct question. */
    uint64_t topic;                  /* As in struct call. */
};

/* As `ask` in struct asker. A request joins an open question that includes it. When it returns
 * NULL, `id` is that question's. */
const char *access_question_ask(struct root_sandbox *sandbox, const struct access_request *request,
                                struct answer_waiter *waiter, char id[APPROVAL_ID_LENGTH + 1]);

/* From now on this process refuses in place of asking. */
void access_questions_disable(void);

bool access_question_is_open(const char *id);

/* After the root's policy has changed: withdraws each question that the rules now decide. */
void access_questions_review(struct root_sandbox *sandbox);

#endif
