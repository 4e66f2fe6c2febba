/* Lets `git add -A` succeed although the index names a hidden file, which no exclude can prevent.
 *
 * git is told that it has stored the cover's object, and nothing is stored. When it is about to put
 * its new index in place, the hidden files' entries there are first set to what HEAD has. Any other
 * use of that object fails, since git writes no tree that names a missing one. */
#ifndef RUNTIME_SANDBOX_GIT_STAGING_H
#define RUNTIME_SANDBOX_GIT_STAGING_H

#include "runtime/sandbox/mount_tree.h"
#include "runtime/sandbox/write_trap.h"

/* Answers a call that would store a cover's object. It goes by the path cache. */
void git_staging_answer_store(const struct trapped_write *write, const struct mount_tree *tree);

/* Whether the call would put such an index in place. Only git_staging_answer_index may allow it. */
bool git_staging_awaits(const struct trapped_write *write);
void git_staging_answer_index(const struct trapped_write *write, const struct mount_tree *tree);

#endif
