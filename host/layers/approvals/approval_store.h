/* Questions that wait for the user, as files in their server's folder, which no sandbox can see.
 * The server writes ID.json, and an answer renames it, so each question gets exactly one outcome.
 * Any process of the user's can list and answer them. All of this blocks, on any thread. */
#ifndef HOST_LAYERS_APPROVALS_APPROVAL_STORE_H
#define HOST_LAYERS_APPROVALS_APPROVAL_STORE_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum { APPROVAL_ID_LENGTH = 8 };

enum approval_outcome {
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_ALWAYS, /* Approved, and to be saved in the user's settings. */
    APPROVAL_DENIED,
    APPROVAL_TIMED_OUT,
    APPROVAL_WITHDRAWN, /* Whoever asked has gone, or no longer needs an answer. */
    APPROVAL_FAILED,    /* The question could not be stored. */
};

/* Where an answer was given. */
enum approval_source { APPROVAL_BY_TERMINAL, APPROVAL_BY_CLIENT, APPROVAL_BY_CONSOLE };

extern const char *const approval_outcome_names[];
extern const char *const approval_source_names[];

struct approval_answer {
    enum approval_outcome outcome;
    enum approval_source source; /* Of the three outcomes that a person gives. */
};

/* For whoever answers. */

/* The open questions, oldest first, as a new array. Gives NULL after logging. */
json_t *approval_store_list(void);

/* In the same way, the questions whose yes holds until their server ends. */
json_t *approval_store_list_granted(void);

/* Takes such a yes back. Returns false and sets errno. */
bool approval_store_revoke(const char *id);

/* Also true if that cannot be told. */
bool approval_store_is_open(const char *id);

/* Answers a question, and waits a short while until its server has acted on that. Returns NULL, or
 * the cause and the cure, which the caller frees. */
char *approval_store_answer(const char *id, struct approval_answer answer);

/* For the server that asks. */

/* The folder of its questions, which the caller frees. */
char *approval_store_folder(void);

/* The question stays open until it is collected or the server ends. Returns false and sets errno.
 */
bool approval_store_put(const char *id, struct bytes question);

/* Answers its own question. Returns false if another answer came first. */
bool approval_store_answer_own(const char *id, struct approval_answer answer);

/* Takes the answer if there is one, and otherwise gives APPROVAL_PENDING. After `last`, the
 * question is no longer open in either case. If the question `lasts`, a yes is listed as granted,
 * and APPROVAL_ALWAYS needs approval_store_confirm; if not, that counts as a plain yes. */
struct approval_answer approval_store_collect(const char *id, bool last, bool lasts);

/* Lets whoever answered APPROVAL_ALWAYS go on. With a `problem`, which they are told, the yes is
 * listed as granted instead. */
void approval_store_confirm(const char *id, enum approval_source source, const char *problem);

bool approval_store_is_granted(const char *id);

#endif
