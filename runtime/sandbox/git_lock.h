/* Tells a launcher whether any command of its root may be running, or may have run since the
 * repositories were last looked at. Several servers can share a root, and one can be killed.
 *
 * From before a task that can write starts until the last such task has been cleaned up after, a
 * launcher has a shared lock on the file `lock` in the root's store. A file of its own there,
 * `launcher-ID`, is not empty meanwhile, and stays so if the launcher is killed. */
#ifndef RUNTIME_SANDBOX_GIT_LOCK_H
#define RUNTIME_SANDBOX_GIT_LOCK_H

#include "runtime/files/root.h"

enum git_hold {
    GIT_HOLD_NONE,
    GIT_HOLD_ALONE,   /* No command is running, and none can start. */
    GIT_HOLD_SHARED,  /* Another launcher's may be running. */
    GIT_HOLD_WRITING, /* This launcher's may be running. */
};

enum git_hold git_lock_hold(void);

/* Goes from GIT_HOLD_NONE to one of the next two, or records a failure. Returns whether the store
 * had to be opened, as at first or after the user has removed it. */
bool git_lock_take(const char *store);

/* Goes to GIT_HOLD_WRITING, or records a failure. */
void git_lock_begin_writing(const struct root *root);

/* Goes to GIT_HOLD_NONE. Without `is_settled`, it leaves the mark that a killed launcher would. */
void git_lock_drop(bool is_settled);

/* Whether a launcher has left that mark for this root. With `clears`, such marks are removed. */
bool git_lock_find_marks(const char *store, const struct root *root, bool clears);

/* Before the launcher exits. */
void git_lock_close(const char *store);

#endif
