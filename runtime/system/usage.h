/* Measuring what this process's descendants use, and what the machine has to give. meson picks
 * linux_usage.c or freebsd_usage.c. */
#ifndef RUNTIME_SYSTEM_USAGE_H
#define RUNTIME_SYSTEM_USAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { USAGE_DEVICES_MAX = 2 };

struct usage_query {
    /* Counts a page once, however many processes map it, which takes a walk of their page tables.
     * Otherwise it counts once for each, so that the result is an upper bound. */
    bool proportional;
    uint64_t enough_tasks; /* If not 0, the measurement stops once it has found more than this. */
    /* File systems on which to look for files that are open for writing. */
    dev_t devices[USAGE_DEVICES_MAX];
    size_t device_count;
};

/* Pages of files on a disk are left out, because the kernel can drop them at any time. */
struct usage_sample {
    uint64_t processes;
    uint64_t tasks;           /* Threads and zombies. */
    uint64_t cpu_ms;          /* With that of the children that these processes have reaped. */
    uint64_t anonymous_bytes; /* Resident or swapped out. */
    uint64_t shared_bytes;    /* Mapped shared memory, which includes mapped files of a tmpfs. */
    uint64_t written_bytes;   /* Written so far to anything but a disk. */
    uint64_t open_bytes;      /* The size of the files that are open on the query's devices. */
    bool has_open_file;
    bool running; /* Some process is running, or waiting for a processor. */
};

struct usage_sample system_measure_descendants(const struct usage_query *query);

/* Stops every descendant, or lets every one continue. */
void system_pause_descendants(bool paused);

/* Gives a process group the lowest scheduling priority. */
void system_deprioritize_group(pid_t group);

/* If `path` is on a file system that keeps its files in memory, gives that file system's device and
 * how much it holds. Otherwise returns false. */
bool system_measure_tmpfs(const char *path, dev_t *device, uint64_t *bytes);

/* Makes this process, and all that it starts from now on, the first choice of the kernel's
 * out-of-memory killer. It needs a writable /proc, and no privilege. A non-dumpable caller is
 * dumpable during the call, so it must hold no secret. FreeBSD has no such setting. */
void system_prefer_for_oom_kill(void);

/* Like vfork, except that the child has a copy of the memory and starts in the cgroup whose
 * directory is given. Returns -1 where the kernel or a seccomp filter does not allow that. */
pid_t system_fork_into_cgroup(int directory);

/* What this process and its descendants can have in all: the machine's, or less under a cgroup or
 * a resource limit. */
struct capacity {
    uint64_t memory_bytes;
    uint64_t tasks;
};

struct capacity system_capacity(void);

/* The directory of this process's cgroup v2 if it was delegated to this process, which is then free
 * to divide it. The caller frees it. Otherwise returns NULL. */
char *system_delegated_cgroup(void);

#endif
