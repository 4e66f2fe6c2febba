/* Makes one edit in a file's text. It is pure. */
#ifndef RUNTIME_FILES_EDIT_TEXT_H
#define RUNTIME_FILES_EDIT_TEXT_H

#include "runtime/files/request.h"

struct edit {
    struct edit_request request;
    char *path;
    struct bytes old;
    struct bytes new;
};

/* Changes `text`, which is in the answer's `encoding` or was decoded from it, and sets the answer's
 * `matches`. It gives up once the text has over `size_max` bytes, and leaves it that long. Returns
 * false after filling in the answer; for FILE_NO_MATCH it also appends the nearest text. */
bool edit_text(struct buffer *text, const struct edit *edit, size_t size_max,
               struct file_answer *answer, struct buffer *nearest);

#endif
