/* The file helper, which runs in a keeper or its child, and its operations. */
#ifndef RUNTIME_FILES_HELPER_H
#define RUNTIME_FILES_HELPER_H

#include "runtime/files/operation.h"

/* Does what the call asks and writes the answer to `output`. Returns the exit status. It keeps no
 * memory, descriptor or signal mask from one call to the next. */
int file_helper_run(const struct file_call *call, int output);

/* In the server: splits what a helper wrote. Returns false unless it is one whole answer. */
bool file_answer_parse(struct bytes written, struct file_answer *answer, struct bytes *content);

/* In the server: takes the first entry off a listing's content. Returns false at its end. */
bool file_entry_next(struct bytes *page, struct file_entry *entry, struct bytes *name);

/* The same for an edit's outcomes, of which the caller knows the number. */
bool file_outcome_next(struct bytes *content, struct edit_outcome *outcome);

/* How many bytes of `found`, which was read at the answer's offset, go in a page of `limit` bytes.
 * By line, a cut falls on a line's end if it can, and this sets the answer's `line`. It is pure. */
size_t file_cut_page(const struct file_request *request, struct bytes found, size_t limit,
                     struct file_answer *answer);

/* The operations. `root` is the open root. Each fills in the answer and appends any content. */
void file_read(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content);
void file_list(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content);
void file_write(const struct file_call *call, int root, struct file_answer *answer);
void file_edit(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content);

#endif
