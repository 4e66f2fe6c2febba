/* Puts an undo that a client asked for under the sandbox's guard of git.
 *
 * The undo writes from outside the sandbox, and what it restores can be a command's work. One file
 * or link can complete a repository whose settings no look has seen. So the undo counts as a
 * running command (runtime/git/writers.h), and the launcher looks at the repositories before
 * it, to learn which are the user's, and after it, to disarm the rest. */
#ifndef HOST_LAYERS_HISTORY_GIT_CHECK_H
#define HOST_LAYERS_HISTORY_GIT_CHECK_H

#include "host/core/work/work.h"

/* Embed one, and set the first three members. Each function may be called back at once. */
struct git_check {
    const char *tool;
    /* With an errno for `error`, nothing may be written, and the check is over. */
    void (*on_begun)(struct git_check *check, int error);
    void (*on_ended)(struct git_check *check);

    struct work_observer observer;
    struct work *look;
    struct git_check_lock *lock;
};

/* For the locked workspace. */
void git_check_begin(struct git_check *check);
void git_check_end(struct git_check *check);

#endif
