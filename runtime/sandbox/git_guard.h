/* When the launcher looks at the root's repositories (git_round.h), and what results say of it. */
#ifndef RUNTIME_SANDBOX_GIT_GUARD_H
#define RUNTIME_SANDBOX_GIT_GUARD_H

#include "runtime/files/root.h"
#include "runtime/sandbox/git_needs.h"

/* Before each task's plan. `has_writers` says whether a task that can write is still unsettled.
 * Returns whether the needs may have changed. It may record a failure. */
bool git_guard_prepare(const struct root *root, const struct sandbox_spec *sandbox_spec,
                       bool has_writers);

/* After that plan, for a task that can write. It may record a failure. */
void git_guard_begin_writing(void);

/* Whenever no such task is unsettled. */
void git_guard_end_writing(void);

/* After such a task has ended, or with `is_final` false while it runs: disarms what commands have
 * made, and takes in the user's changes. Returns whether the needs may have changed. */
bool git_guard_check(bool is_final);

/* Whether git_guard_check would do nothing as of the last refresh, and there is no note. */
bool git_guard_is_quiet(void);

/* When a running task next needs git_guard_check, on io_now_ms's clock; or UINT64_MAX. */
uint64_t git_guard_due_ms(void);

/* Appends, for a result, what has happened since the last call. */
void git_guard_take_notes(struct buffer *notes);

/* As of the last look. */
const struct git_needs *git_guard_needs(void);

void git_guard_close(void);

#endif
