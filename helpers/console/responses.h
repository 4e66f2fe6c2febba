/* The console's whole HTTP responses: the page's files, under a strict content security policy. */
#ifndef HELPERS_CONSOLE_RESPONSES_H
#define HELPERS_CONSOLE_RESPONSES_H

#include "runtime/base/buffer.h"

/* Reads the page's files, so that an upgrade cannot mix two versions. Returns false after logging.
 */
bool responses_load(const char *folder);

/* Each appends a response. `path` is the request's, and `host` the console's own. */
void response_append_file(struct buffer *response, const char *path, const char *host);
void response_append_refusal(struct buffer *response, const char *status, const char *reason);

#endif
