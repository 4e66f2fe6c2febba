/* Decides a sandbox's mounts from its mount rules and from the files as they are now. Its work does
 * not grow with the workspace. */
#ifndef RUNTIME_SANDBOX_PLAN_H
#define RUNTIME_SANDBOX_PLAN_H

#include "runtime/sandbox/layout.h"
#include "runtime/task/task.h"

/* In a process that has joined the task's space. Gives up on the sandbox if it cannot be safe. */
void plan_layout(const struct task *task, struct layout *layout);

#endif
