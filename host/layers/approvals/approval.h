/* Asks the user, from the loop, and waits a bounded time for the answer. Every question takes this
 * one way: it is stored for `sonbal approvals`, offered to the client, announced, and logged. */
#ifndef HOST_LAYERS_APPROVALS_APPROVAL_H
#define HOST_LAYERS_APPROVALS_APPROVAL_H

#include "host/core/work/layer.h"
#include "host/layers/approvals/approval_store.h"

/* It admits nothing. When the server ends, it withdraws the questions that outlived their work. */
extern const struct layer approvals_layer;

enum question_kind {
    QUESTION_CALL,
    QUESTION_GRANT,
    /* A yes to any of these holds until the server ends, or with "always" for good. */
    QUESTION_HOST,
    QUESTION_READ,
    QUESTION_WRITE,
    QUESTION_PORT,
};

/* All of it is copied. All but the kind and the root are optional. */
struct question {
    enum question_kind kind;
    const char *root;
    const char *title;   /* In place of the usual one, such as "run this on the host, once?". */
    const char *folder;  /* Where a call would run, relative to the root. */
    const char *program; /* Its path on the host. */
    const char *reason;  /* Of a call, why it asks. Of any other kind, the model's own words. */
    const struct strings *arguments; /* Of the command that asks. A call and a grant need them. */
    const struct strings *variables; /* Those that the caller set, as NAME=value. */
    const struct strings *details;   /* More lines to show, such as commits. */
    const json_t *subject;           /* An object of more members to store and to log. */
    const json_t *sender;            /* Who asks, as events_sender gives it. */
    uint64_t topic;                  /* As in struct call. With 0, no client is asked. */
};

/* Embedded in whatever waits. */
struct approval_observer {
    /* Once, and not before approval_ask returns. `refusal` is NULL if it was approved, and
     * otherwise the cause and the next step. The approval is then gone, except that after
     * APPROVAL_ALWAYS the observer must call approval_confirm. */
    void (*on_answer)(struct approval_observer *observer, const char *refusal);
    /* For the kinds whose yes holds: the user has taken it back. It is not called once the answer
     * is saved. */
    void (*on_revoked)(struct approval_observer *observer);
    enum approval_outcome outcome; /* Set before on_answer. */
};

struct approval;

struct approval *approval_ask(const struct question *question, struct approval_observer *observer);

const char *approval_id(const struct approval *approval);

/* Other work, or another call, now waits for this answer too, and so can carry the question. */
void approval_add_topic(struct approval *approval, uint64_t topic);

/* Takes the question back. The observer hears of it soon, as a refusal, unless an answer came
 * first. */
void approval_withdraw(struct approval *approval);

/* Says that an "always" was saved, or why not. In that case it holds as a plain yes does. */
void approval_confirm(struct approval *approval, const char *problem);

/* Starts to check, for each yes that is in force, whether the user has taken it back. */
void approvals_recheck(void);
bool approvals_are_rechecking(void);

/* Has `announce` called with each new question, as approval_store_list gives it, once that can be
 * answered. */
void approvals_announce_with(void (*announce)(const json_t *question));

#endif
