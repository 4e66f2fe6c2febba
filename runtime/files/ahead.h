/* In the server: the sorted names that lie ahead of the listings under way. They only save time.
 * The helper uses them only if it finds the same folder with the same revision, so a key that two
 * folders share does no harm. */
#ifndef RUNTIME_FILES_AHEAD_H
#define RUNTIME_FILES_AHEAD_H

#include "runtime/base/buffer.h"
#include "runtime/files/request.h"

/* Keeps the names from an answer for the folder called `key`, in place of the oldest of a few. */
void ahead_keep(const char *key, const struct file_answer *answer, struct bytes names);

/* `input` holds the name that a page is to follow. If the next page's names are known, this appends
 * them to it, and says so in the request. */
void ahead_offer(const char *key, struct file_request *request, struct buffer *input);

void ahead_forget(const char *key);

#endif
