/* What a command's whole process tree may use, and what it did use. Both structs cross the keeper's
 * socket as they are. */
#ifndef RUNTIME_TASK_LIMITS_H
#define RUNTIME_TASK_LIMITS_H

#include <stdint.h>

/* The order of a cgroup's descriptors: its directory, and its cgroup.procs, open for writing. */
enum { CGROUP_DIRECTORY, CGROUP_PROCS, CGROUP_DESCRIPTOR_COUNT };

enum {
    /* A cgroup's descriptors follow the task's streams in its message, and the command joins it. */
    LIMITS_IN_CGROUP = 1,
    /* No other command has this /dev/shm, so all that it holds is this command's memory. */
    LIMITS_OWN_SHARED_MEMORY = 2,
};

/* The limits that the keeper enforces. Each is 0 if there is none, or if a cgroup enforces it. */
struct task_limits {
    uint64_t memory_bytes;
    uint64_t processes;   /* Each thread counts as one, as it does for the kernel's limits. */
    uint32_t cpu_percent; /* 100 is one processor. */
    uint32_t flags;
};

enum exceeded_limit { EXCEEDED_NONE, EXCEEDED_MEMORY, EXCEEDED_PROCESSES };

struct task_usage {
    uint64_t cpu_ms;
    uint64_t peak_memory_bytes;
    enum exceeded_limit exceeded;
    uint32_t measured; /* 0 if no keeper saw the command to its end. */
};

#endif
