/* Words for the operator about a call that failed. Of the service's own words only its error code
 * is used, because its messages can quote the key. */
#ifndef SONBAL_OPENAI_ERROR_TEXT_H
#define SONBAL_OPENAI_ERROR_TEXT_H

#include "link.h"

#define ERROR_TEXT_MAX 512U

struct error_text {
    char problem[ERROR_TEXT_MAX];
    const char *cure;
    bool passing; /* It may well end without the operator. */
};

struct error_text error_text_explain(const struct config *config, const struct outcome *outcome);

/* Remembers a state, so that only its changes are logged. */
struct state_line {
    char text[2 * ERROR_TEXT_MAX];
};

/* Returns whether the text differs from what `line` held. */
bool state_line_set(struct state_line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
