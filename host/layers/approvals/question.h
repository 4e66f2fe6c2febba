/* A question as it is stored, logged and shown. Each json_t * is a new reference. */
#ifndef HOST_LAYERS_APPROVALS_QUESTION_H
#define HOST_LAYERS_APPROVALS_QUESTION_H

#include "host/base/text/terminal.h"
#include "host/layers/approvals/approval.h"

json_t *question_as_stored(const struct question *question, const char *id, int64_t timeout_ms);

/* Without what looks like a credential. */
json_t *question_as_event(const struct question *question, const char *id);

/* Whether a yes to a stored question holds until its server ends. */
bool question_lasts(const json_t *question);

/* Embedded in whatever shows a question. */
struct question_printer {
    /* `line` has no line break or other control character. */
    void (*print)(struct question_printer *printer, enum tone tone, const char *line);
};

/* Words a stored question for a person, in the same way wherever it is shown. */
void question_print(const json_t *question, struct question_printer *printer);

#endif
