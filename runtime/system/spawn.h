/* Starts a program in a new session, with the descriptors that it is given and no others. */
#ifndef RUNTIME_SYSTEM_SPAWN_H
#define RUNTIME_SYSTEM_SPAWN_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/types.h>

enum { SPAWN_DESCRIPTORS_MAX = 8 };

struct spawn_spec {
    /* The program at `path` starts with no signal blocked. The caller must have no handler that is
     * unsafe in a vfork child, which holds for a keeper. When `path` is NULL, `image` (from
     * system_open_executable) starts with every signal blocked. */
    const char *path;
    int image;
    char *const *arguments;
    char *const *environment;
    /* These become descriptors 0, 1, 2 and so on. */
    int descriptors[SPAWN_DESCRIPTORS_MAX];
    size_t descriptor_count;
    const struct rlimit *open_files; /* Optional. */
    /* Optional. A cgroup for the program: its directory, and its cgroup.procs open for writing. */
    const int *cgroup;
};

enum spawn_result { SPAWN_STARTED, SPAWN_FORK_FAILED, SPAWN_EXEC_FAILED };

/* Returns once the program runs. After a failure errno has the cause, and no child is left. */
enum spawn_result spawn(const struct spawn_spec *spec, pid_t *pid);

/* For a helper with no other children: runs the program in this process's environment. Returns the
 * status that a shell would give, or -1 with errno set if it did not start. Blocks. */
int spawn_and_wait(struct spawn_spec spec);

#endif
