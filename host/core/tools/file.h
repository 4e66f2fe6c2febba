/* What the tools that use the file helper share. */
#ifndef HOST_CORE_TOOLS_FILE_H
#define HOST_CORE_TOOLS_FILE_H

#include "host/core/tools/tool.h"
#include "host/core/work/work.h"

extern const struct parameter parameter_path;
extern const struct parameter parameter_expected_revision;

/* Turns an answer into a result that shows at most `amount` bytes of the content. It is called
 * again with less until the result fits the budget, so it must have no side effect. It calls
 * file_failure for a status that it has no words for. */
typedef struct result file_answer_fn(const struct work *work, const struct file_answer *answer,
                                     struct bytes content, size_t amount);

/* Makes work for the helper from the call's path ("." if absent) and expected_revision. The answer
 * may have `content_limit` bytes of content. */
struct work *file_create(const struct call *call, enum file_operation operation,
                         size_t content_limit);

/* The two arguments as file_create takes them. The caller frees the path. Text that is no revision
 * stands for one that matches no file. */
char *file_path(const struct call *call, enum file_operation operation);
uint64_t file_expected_revision(const struct call *call);

/* Starts the work, and answers the call. */
void file_run(struct call *call, struct work *work, file_answer_fn *describe);

/* For a tool that starts such work itself, once it has settled. A NUL follows the content. Returns
 * false if the helper gave no answer, and then file_explain_silence says why. */
bool file_take_answer(const struct work *work, struct file_answer *answer, struct bytes *content);
struct result file_explain_silence(const struct work *work);

struct result file_failure(const struct work *work, const struct file_answer *answer);

/* After a write or an edit: says so if the path now leads to a new inode. */
void file_note_inode(struct result *result, const struct file_answer *answer);

/* Sets the field `revision`, and returns its text, which stays the result's. */
const char *file_set_revision(struct result *result, uint64_t revision);

#endif
