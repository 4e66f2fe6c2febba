/* One look at all of a root's repositories, which decides whose each one is.
 *
 * A repository that is there while no command runs is the user's. It is guarded by mounts, so that
 * no command ever reaches its settings. One that appears while commands run may be a command's, and
 * cannot be guarded from the command that made it. It is disarmed after each change, and gets no
 * mounts until the user gives it something that disarming would take away. */
#ifndef RUNTIME_SANDBOX_GIT_ROUND_H
#define RUNTIME_SANDBOX_GIT_ROUND_H

#include "runtime/sandbox/git_protect.h"

struct git_findings {
    bool has_unguarded;  /* Commands can write a git folder's settings. */
    bool has_candidates; /* An idle round would guard more. */
};

/* The caller sets `store`, `is_idle` and the first two members of `disarming`, and frees the rest.
 * It may record a failure. */
struct git_findings git_round_run(struct git_round *round);

#endif
