/* What a tool answers: fields for programs, and beside them text for a model. */
#ifndef HOST_CORE_WORK_RESULT_H
#define HOST_CORE_WORK_RESULT_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

struct result {
    json_t *fields;
    struct buffer text; /* Valid UTF-8, in whole lines. */
    struct bytes image; /* Optional. A whole image file, which must last until call_finish. */
    bool is_error;
};

/* Each starts a result with its status. An error also gets its message, in the text too. */
struct result result_make(const char *status);
struct result result_error(const char *status, const char *format, ...) PRINTF_LIKE(2, 3);

void result_free(struct result *result);

/* Adds a line to the text. Bytes that are not UTF-8 are escaped. */
void result_say(struct result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a line that no other field implies, such as a next step, to the text and to `notes`. Some
 * clients show a model only the fields. */
void result_note(struct result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a stream or a file to the text, escaped in the same way, and ends its last line. */
void result_show(struct result *result, struct bytes content);

/* Each sets a field. result_set takes the reference to `value`. */
void result_set(struct result *result, const char *name, json_t *value);
void result_set_text(struct result *result, const char *name, const char *text);
void result_set_number(struct result *result, const char *name, uint64_t number);

#endif
