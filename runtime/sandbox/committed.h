/* Finds the repository that holds a secret, and what its HEAD has in that file's place. */
#ifndef RUNTIME_SANDBOX_COMMITTED_H
#define RUNTIME_SANDBOX_COMMITTED_H

#include "runtime/sandbox/mount_tree.h"

#include <stdint.h>
#include <sys/queue.h>

/* Every path is real. Commands may have chosen the last two. */
struct repository {
    LIST_ENTRY(repository) link;
    char *top;
    char *own;      /* Its .git folder, or where a .git file points. */
    char *common;   /* The same, unless it is a linked worktree. */
    uint64_t stamp; /* Changes when HEAD moves, or info/exclude is written. */
};

/* The nearest repository that holds the real `path`, or NULL. It may lie above the root, where git
 * can read it only if rules open it. It goes by the path cache, and stays valid until that is
 * refreshed. */
const struct repository *repository_holding(const char *path);

/* Reads the stamps of those that were asked for again. Returns whether any repository may have
 * changed. */
bool repositories_restamp(void);

/* Embedded in whoever asks. */
struct committed_file {
    SLIST_ENTRY(committed_file) link;
    const char *path;
    bool is_found;
    struct buffer contents; /* The asker frees it. */
};

SLIST_HEAD(committed_files, committed_file);

/* Takes the files that the repository's index cannot name off the list. That is the usual case, and
 * saves starting git. */
void committed_keep_tracked(const struct repository *repository, struct committed_files *files);

/* Fills in each file. git runs in `tree`, since a command may have written the repository. */
void committed_read(const struct repository *repository, struct committed_files *files,
                    const struct mount_tree *tree);

/* In the new index that a git has written to index.lock in the git folder `own`, sets the entries
 * of these files to what HEAD has. A NUL follows each name. Returns whether it did. */
bool committed_reset(const char *own, struct bytes names, const struct mount_tree *tree);

/* The last name of the file in which git would store these contents, which the caller frees. It is
 * empty if git cannot say. */
char *repository_name_object(const struct repository *repository, struct bytes contents,
                             const struct mount_tree *tree);

#endif
