/* The trees of mounts that a launcher keeps ready: one for commands and one for file operations,
 * since their mount rules differ. Either is what a new plan would give, or it is built again. */
#ifndef RUNTIME_SANDBOX_PREPARATION_H
#define RUNTIME_SANDBOX_PREPARATION_H

#include "runtime/sandbox/launch_request.h"
#include "runtime/sandbox/mount_tree.h"
#include "runtime/sandbox/plan.h"

/* `root` must stay. `outside` is the launcher's own mount namespace. */
void preparation_open(const char *root, int outside);

/* Makes these the mount rules for the request's kind of task. Takes `mount_rules`. */
void preparation_set_rules(const struct launch_request *request, struct buffer mount_rules);

/* Makes both trees need a new plan. */
void preparation_doubt(void);

/* Calls git_guard_prepare with this kind's root and rules, and returns what that does. */
bool preparation_guard_git(enum task_kind kind, bool has_writers);

/* Whether the tree for this kind of task is known to be right, without a new plan. */
bool preparation_is_fresh(enum task_kind kind);

/* Plans again, and builds a new tree if the plan differs. On failure there is no tree, and either a
 * failure is recorded or the root has been replaced. */
void preparation_update(enum task_kind kind, enum plan_purpose purpose);

/* The latest tree for this kind of task, or NULL; and whether such a task has the host's network.
 */
struct mount_tree *preparation_tree(enum task_kind kind);
bool preparation_has_host_network(enum task_kind kind);

/* The latest mount rules for this kind of task. */
const struct sandbox_spec *preparation_spec(enum task_kind kind);

/* A tree with no workspace, which the caller releases; or NULL after recording a failure. */
struct mount_tree *preparation_build_trial(void);

#endif
