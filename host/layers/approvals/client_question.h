/* A question as the client's user gets it, with `approvals.via_client`. */
#ifndef HOST_LAYERS_APPROVALS_CLIENT_QUESTION_H
#define HOST_LAYERS_APPROVALS_CLIENT_QUESTION_H

#include "host/layers/approvals/approval_store.h"

#include <stdint.h>

/* Embedded in whatever waits. */
struct client_question_observer {
    /* At most once, and not after client_question_close, which it must not call. */
    void (*on_answer)(struct client_question_observer *observer, enum approval_outcome outcome);
};

struct client_question;

/* Takes a stored question. Gives NULL if the setting is off, and the other functions accept that.
 */
struct client_question *client_question_open(const json_t *question,
                                             struct client_question_observer *observer);

/* As elicitation_add_topic. */
void client_question_add_topic(struct client_question *question, uint64_t topic);

/* An answer that still comes is logged, and has no effect. */
void client_question_close(struct client_question *question);

/* Logs an answer of the client's that came after the question's outcome. */
void client_question_record_late(const char *id, const char *root, enum approval_outcome outcome);

#endif
