/* The lines that someone other than a client has removed since a step. One may be a secret that the
 * user deleted, so the tools neither show nor restore it. A set of lines is the keys of a JSON
 * object, which the caller releases. */
#ifndef HELPERS_HISTORY_REMOVED_LINES_H
#define HELPERS_HISTORY_REMOVED_LINES_H

#include "helpers/history/state.h"
#include "runtime/base/buffer.h"

#include <jansson.h>

/* A shorter line is too common to be withheld for its removal from another file. */
enum { ELSEWHERE_LINE_BYTES_MIN = 12 };

/* Cuts the next line, without its end, off the front of `text`. */
struct bytes removed_lines_take_line(struct bytes *text);

/* Those of one file, or NULL if that is unknown. */
json_t *removed_lines_of_file(const char *path, int64_t step);

/* A client may have moved or copied a file before the user deleted a secret from it. The first
 * gives those of any file. The second gives those of files that a client has written since, as of
 * the latest checkpoint. */
json_t *removed_lines_elsewhere(int64_t step);
json_t *removed_lines_in_clients_files(int64_t step);

/* Whether making this change would bring one back. It needs a current checkpoint. */
bool removed_lines_would_return(const struct change *change, int64_t step, const json_t *elsewhere);

#endif
