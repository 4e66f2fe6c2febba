/* A step's diff as a client may see it: without files that the rules now keep from it, and without
 * lines that someone else has removed since. */
#ifndef HELPERS_HISTORY_CLIENT_DIFF_H
#define HELPERS_HISTORY_CLIENT_DIFF_H

#include "helpers/history/selection.h"

/* Appends about `limit` bytes of valid UTF-8 at most. Returns whether that was all. */
bool client_diff_append(struct buffer *text, const struct selection *selection, size_t limit);

#endif
