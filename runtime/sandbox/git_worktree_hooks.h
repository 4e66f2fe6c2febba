/* A relative core.hooksPath names a folder in each work tree. In a worktree that a command added to
 * one of the user's repositories, no mount protects that folder, and the settings are the user's.
 */
#ifndef RUNTIME_SANDBOX_GIT_WORKTREE_HOOKS_H
#define RUNTIME_SANDBOX_GIT_WORKTREE_HOOKS_H

#include "runtime/sandbox/git_protect.h"

/* Sets aside each file in that folder that has changed since commands began to run, unless it is
 * the same as in the main work tree. `path` is the worktree's git folder, and `file` its `.git`. */
void git_worktree_hooks_disarm(struct git_round *round, const char *path, const char *file);

#endif
