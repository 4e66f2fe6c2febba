/* Measures descendants through procctl and sysctl. */
#include "runtime/system/usage.h"

#include "runtime/base/memory.h"

#include <sys/param.h>
#include <sys/procctl.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <sys/user.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SPARE_ENTRIES = 256 };

/* Returns the process's resident pages that belong to no file, or `fallback` if its map is hidden.
 * The kernel keeps no count for each page, so a mapping's pages are divided among the mappings
 * that refer to the same memory object. */
static uint64_t proportional_pages(pid_t pid, uint64_t fallback)
{
    const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_VMMAP, pid};
    size_t size = 0;
    if (sysctl(name, COUNT_OF(name), NULL, &size, NULL, 0) != 0) {
        return fallback;
    }
    size += SPARE_ENTRIES * sizeof(struct kinfo_vmentry);
    char *const map = memory_allocate(size);
    const bool listed = sysctl(name, COUNT_OF(name), map, &size, NULL, 0) == 0;
    /* Each record is cut off after its path, and says how long it is. */
    const size_t head = offsetof(struct kinfo_vmentry, kve_path);
    struct kinfo_vmentry entry = {0};
    uint64_t pages = 0;
    for (size_t offset = 0; listed && offset + head <= size;
         offset += MAX(head, (size_t)entry.kve_structsize)) {
        memcpy(&entry, map + offset, head);
        if (entry.kve_type == KVME_TYPE_DEFAULT || entry.kve_type == KVME_TYPE_SWAP) {
            pages += (uint64_t)(entry.kve_resident / MAX(1, entry.kve_ref_count));
        }
    }
    free(map);
    return listed ? pages : fallback;
}

static void add_process(struct usage_sample *sample, pid_t pid, bool proportional)
{
    const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    struct kinfo_proc process;
    size_t size = sizeof process;
    sample->processes++;
    sample->tasks++;
    if (sysctl(name, COUNT_OF(name), &process, &size, NULL, 0) != 0) {
        return;
    }
    const uint64_t resident = (uint64_t)process.ki_rssize;
    sample->tasks += (uint64_t)MAX(1, process.ki_numthreads) - 1;
    sample->cpu_ms += process.ki_runtime / 1000 + (uint64_t)process.ki_childtime.tv_sec * 1000 +
                      (uint64_t)process.ki_childtime.tv_usec / 1000;
    sample->running = sample->running || process.ki_stat == SRUN;
    /* P_PPWAIT marks a child of vfork, which still runs in its parent's memory. */
    if ((process.ki_flag & P_PPWAIT) == 0) {
        sample->anonymous_bytes +=
            (uint64_t)getpagesize() * (proportional ? proportional_pages(pid, resident) : resident);
    }
}

struct usage_sample system_measure_descendants(const struct usage_query *query)
{
    struct usage_sample sample = {0};
    struct procctl_reaper_status status;
    if (procctl(P_PID, getpid(), PROC_REAP_STATUS, &status) != 0) {
        return sample;
    }
    if (query->enough_tasks > 0 && status.rs_descendants > query->enough_tasks) {
        sample.processes = sample.tasks = status.rs_descendants;
        return sample;
    }
    struct procctl_reaper_pids list = {.rp_count = status.rs_descendants + SPARE_ENTRIES};
    list.rp_pids = memory_zeroed(list.rp_count * sizeof *list.rp_pids);
    procctl(P_PID, getpid(), PROC_REAP_GETPIDS, &list);
    for (size_t index = 0;
         index < list.rp_count && (list.rp_pids[index].pi_flags & REAPER_PIDINFO_VALID) != 0;
         index++) {
        add_process(&sample, list.rp_pids[index].pi_pid, query->proportional);
    }
    free(list.rp_pids);
    return sample;
}

void system_pause_descendants(bool paused)
{
    struct procctl_reaper_kill request = {.rk_sig = paused ? SIGSTOP : SIGCONT};
    procctl(P_PID, getpid(), PROC_REAP_KILL, &request);
}

void system_deprioritize_group(pid_t group)
{
    setpriority(PRIO_PGRP, group, PRIO_MAX);
}

/* The kernel does not say how many bytes a process has written, so no growth could be charged. */
bool system_measure_tmpfs(const char *path, dev_t *device, uint64_t *bytes)
{
    (void)path;
    *device = 0;
    *bytes = 0;
    return false;
}

void system_prefer_for_oom_kill(void)
{
}

pid_t system_fork_into_cgroup(int directory)
{
    (void)directory;
    errno = ENOSYS;
    return -1;
}

struct capacity system_capacity(void)
{
    struct rlimit limit;
    return (struct capacity){
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize(),
        .tasks = getrlimit(RLIMIT_NPROC, &limit) == 0 ? (uint64_t)limit.rlim_cur : UINT64_MAX,
    };
}

char *system_delegated_cgroup(void)
{
    return NULL;
}
