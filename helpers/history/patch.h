/* Changes as a patch that `git apply` takes. libgit2 finds the hunks. */
#ifndef HELPERS_HISTORY_PATCH_H
#define HELPERS_HISTORY_PATCH_H

#include "helpers/history/state.h"
#include "runtime/base/buffer.h"

/* What a patch cannot express is gathered here, and follows it as comments. */
struct patch {
    bool
        has_binary_data; /* The caller sets this; otherwise binary files are only said to differ. */
    struct buffer text;
    struct buffer comments;
    uint64_t comment_count;
    uint64_t git_files;
    bool has_git_settings;
};

/* Adds a change to `text`, which the caller may empty between calls. `is_implied` says that it is a
 * folder which comes or goes with files that are in the patch too. */
void patch_add(struct patch *patch, const struct change *change, bool is_implied);

/* Adds a comment about a path. */
void patch_comment(struct patch *patch, const char *path, const char *comment);

/* Moves the comments to the end of `text`, with one line for all files inside .git. */
void patch_finish(struct patch *patch);

struct line_counts {
    uint64_t added;
    uint64_t removed;
};

/* Adds the change's lines of text to the counts. */
void patch_count_lines(const struct change *change, struct line_counts *counts);

#endif
