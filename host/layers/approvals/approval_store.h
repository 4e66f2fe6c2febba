/* Questions that wait for the user, as files in their server's folder, which no sandbox can see.
 * The server writes ID.json, and an answer renames it, so each question gets exactly one outcome.
 * All of this blocks, on any thread. */
#ifndef HOST_LAYERS_APPROVALS_APPROVAL_STORE_H
#define HOST_LAYERS_APPROVALS_APPROVAL_STORE_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum { APPROVAL_ID_LENGTH = 8 };

enum approval_outcome {
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_DENIED,
    APPROVAL_TIMED_OUT,
    APPROVAL_WITHDRAWN, /* Whoever asked has gone. */
    APPROVAL_FAILED,    /* The question could not be stored. */
};

/* The question stays open until it is collected or the server ends. Returns false and sets errno.
 */
bool approval_store_put(const char *id, struct bytes question);

/* Takes the answer if there is one, and otherwise gives APPROVAL_PENDING. After `last`, the
 * question is gone in either case. */
enum approval_outcome approval_store_collect(const char *id, bool last);

/* The open questions, oldest first, as a new array.  Gives
 * NULL after logging. */
json_t *approval_store_list(void);

/* Also true if that cannot be told. */
bool approval_store_is_open(const char *id);

/* Returns false and sets errno, to ENOENT if the question is not open. */
bool approval_store_answer(const char *id, bool approve);

#endif
