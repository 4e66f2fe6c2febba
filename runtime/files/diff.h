/* A short unified diff, for showing a model what its edit did. It is pure. */
#ifndef RUNTIME_FILES_DIFF_H
#define RUNTIME_FILES_DIFF_H

#include "runtime/base/buffer.h"

/* Appends the diff between two versions of the file at `path`, or nothing if they are the same.
 * Long lines are shortened around what differs, and a line's CR is left out. After about `limit`
 * bytes it stops, says so, and returns false. The diff is right, but not always the shortest. */
bool diff_append(struct buffer *diff, const char *path, struct bytes before, struct bytes after,
                 size_t limit);

#endif
