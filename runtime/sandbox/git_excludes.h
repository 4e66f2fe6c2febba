/* Has git inside the sandbox pass over the hidden files, so that `git add -A`, `git stash -u` and
 * `git clean` work as if they were absent. Commands get a private copy of each repository's
 * info/exclude, with a line for each such file. */
#ifndef RUNTIME_SANDBOX_GIT_EXCLUDES_H
#define RUNTIME_SANDBOX_GIT_EXCLUDES_H

#include "runtime/sandbox/mount_tree.h"

struct exclude_file {
    char *path;
    struct buffer text;
};

/* A zeroed one is empty. */
struct git_excludes {
    struct exclude_file *files;
    size_t count;
};

/* Adds a line for the hidden `path`, if a repository holds it. An info/exclude that is
 * missing is made empty, to be mounted on. It goes by the path cache. */
void git_excludes_add(struct git_excludes *excludes, const struct mount_tree *tree,
                      const char *path);

/* For a tracked file whose cover is not what HEAD has. A line in a private info/attributes gives it
 * SANDBOX_GIT_FILTER, through which git reads HEAD's version, and so stores nothing new. */
void git_excludes_add_filter(struct git_excludes *excludes, const struct mount_tree *tree,
                             const char *path);

void git_excludes_free(struct git_excludes *excludes);

#endif
