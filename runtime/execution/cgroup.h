/* A cgroup v2 for each command, inside one that was delegated to the server. */
#ifndef RUNTIME_EXECUTION_CGROUP_H
#define RUNTIME_EXECUTION_CGROUP_H

#include "runtime/task/limits.h"

#include <stdbool.h>

struct cgroup;

/* If a cgroup with the memory and pids controllers was delegated to this process, moves the process
 * into a child of it, so that commands can have others. Call it once, before any process is
 * started. Blocks. */
void cgroups_open(void);

/* The delegated cgroup's directory, or NULL if there is none in use. */
const char *cgroups_directory(void);

/* Makes a cgroup that enforces `limits`, and changes them to what is left for the keeper to do. If
 * it cannot, it returns NULL and leaves them alone, so that the keeper enforces them all. */
struct cgroup *cgroup_create(struct task_limits *limits);

/* The CGROUP_DESCRIPTOR_COUNT descriptors for the task, which stay the cgroup's. */
const int *cgroup_descriptors(const struct cgroup *cgroup);

/* Once the command is gone: adds what the kernel recorded to `usage`, and frees the cgroup. */
void cgroup_finish(struct cgroup *cgroup, struct task_usage *usage);

#endif
