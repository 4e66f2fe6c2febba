#include "runtime/execution/cgroup.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/system/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#define SERVER_CGROUP "server"

enum { CPU_PERIOD_US = 100000, TEXT_BYTES = 1024, LEFTOVERS_MAX = 64 };

struct cgroup_name {
    char text[sizeof "job-18446744073709551615"];
};

struct cgroup {
    struct cgroup_name name;
    int descriptors[CGROUP_DESCRIPTOR_COUNT];
    int events; /* pids.events, which `poll` watches. */
    uv_poll_t poll;
};

static struct {
    char *path;
    int directory;
    uint64_t serial;
    bool warned;
    /* Cgroups that were still busy when their commands had ended. */
    struct cgroup_name leftovers[LEFTOVERS_MAX];
    size_t leftover_count;
} delegated = {.directory = -1};

static bool write_text(int directory, const char *name, const char *text)
{
    int file = openat(directory, name, O_WRONLY | O_CLOEXEC);
    const bool written = file >= 0 && io_write_all(file, text, strlen(text));
    io_close(&file);
    return written;
}

static bool write_number(int directory, const char *name, uint64_t number)
{
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return write_text(directory, name, text);
}

/* Returns the number after `label`, which starts with a newline, or 0 if there is none. */
static uint64_t number_in(int file, const char *label)
{
    char text[TEXT_BYTES] = "\n";
    const char *const found =
        pread(file, text + 1, sizeof text - 2, 0) > 0 ? strstr(text, label) : NULL;
    return found != NULL ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t read_number(int directory, const char *name, const char *label)
{
    int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    const uint64_t number = file >= 0 ? number_in(file, label) : 0;
    io_close(&file);
    return number;
}

/* The kernel gives controllers to the children of a cgroup only if it holds no process itself. */
static bool divide(int directory)
{
    if (faccessat(directory, "cgroup.kill", F_OK, 0) != 0 ||
        (mkdirat(directory, SERVER_CGROUP, 0755) != 0 && errno != EEXIST)) {
        return false;
    }
    if (write_text(directory, SERVER_CGROUP "/cgroup.procs", "0") &&
        write_text(directory, "cgroup.subtree_control", "+memory +pids")) {
        return true;
    }
    write_text(directory, "cgroup.procs", "0");
    unlinkat(directory, SERVER_CGROUP, AT_REMOVEDIR);
    return false;
}

void cgroups_open(void)
{
    char *const path = system_delegated_cgroup();
    int directory = path != NULL ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory >= 0 && divide(directory)) {
        delegated.path = path;
        delegated.directory = directory;
        return;
    }
    io_close(&directory);
    free(path);
}

const char *cgroups_directory(void)
{
    return delegated.path;
}

static void remove_directory(const struct cgroup_name *name)
{
    if (delegated.leftover_count < LEFTOVERS_MAX) {
        delegated.leftovers[delegated.leftover_count++] = *name;
    } else {
        unlinkat(delegated.directory, name->text, AT_REMOVEDIR);
    }
    for (size_t index = delegated.leftover_count; index-- > 0;) {
        if (unlinkat(delegated.directory, delegated.leftovers[index].text, AT_REMOVEDIR) == 0 ||
            errno != EBUSY) {
            delegated.leftovers[index] = delegated.leftovers[--delegated.leftover_count];
        }
    }
}

static void destroy(struct cgroup *cgroup)
{
    io_close(&cgroup->events);
    io_close(&cgroup->descriptors[CGROUP_PROCS]);
    io_close(&cgroup->descriptors[CGROUP_DIRECTORY]);
    remove_directory(&cgroup->name);
    free(cgroup);
}

/* pids.max only makes fork fail. A fork bomb would go on trying, so the server ends the command. */
static void on_event(uv_poll_t *poll, int status, int events)
{
    const struct cgroup *const cgroup = CONTAINER_OF(poll, struct cgroup, poll);
    (void)events;
    if (number_in(cgroup->events, "\nmax ") > 0) {
        write_text(cgroup->descriptors[CGROUP_DIRECTORY], "cgroup.kill", "1");
        uv_poll_stop(poll);
    } else if (status < 0) {
        uv_poll_stop(poll);
    }
}

/* Without a limit on swap, a command at memory.max would go on to fill the swap space. A kernel
 * that keeps no account of swap has no such file. */
static bool limit_memory(int directory, uint64_t bytes)
{
    return bytes == 0 || (write_number(directory, "memory.max", bytes) &&
                          write_text(directory, "memory.oom.group", "1") &&
                          (write_text(directory, "memory.swap.max", "0") || errno == ENOENT));
}

/* The cpu controller changes how the scheduler weighs commands, so it is enabled only on demand. */
static bool limit_cpu(int directory, uint32_t percent)
{
    char *const quota =
        text_format("%" PRIu64 " %d", (uint64_t)percent * CPU_PERIOD_US / 100, CPU_PERIOD_US);
    const bool limited = write_text(delegated.directory, "cgroup.subtree_control", "+cpu") &&
                         write_text(directory, "cpu.max", quota);
    free(quota);
    return limited;
}

static bool prepare(struct cgroup *cgroup, const struct task_limits *limits)
{
    if (mkdirat(delegated.directory, cgroup->name.text, 0755) != 0) {
        return false;
    }
    const int directory =
        openat(delegated.directory, cgroup->name.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cgroup->descriptors[CGROUP_DIRECTORY] = directory;
    if (directory < 0) {
        return false;
    }
    cgroup->descriptors[CGROUP_PROCS] = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    cgroup->events = openat(directory, "pids.events", O_RDONLY | O_CLOEXEC);
    return cgroup->descriptors[CGROUP_PROCS] >= 0 && cgroup->events >= 0 &&
           limit_memory(directory, limits->memory_bytes) &&
           (limits->processes == 0 || write_number(directory, "pids.max", limits->processes)) &&
           uv_poll_init(uv_default_loop(), &cgroup->poll, cgroup->events) == 0;
}

struct cgroup *cgroup_create(struct task_limits *limits)
{
    if (delegated.directory < 0) {
        return NULL;
    }
    struct cgroup *const cgroup = memory_allocate(sizeof *cgroup);
    *cgroup = (struct cgroup){.descriptors = {-1, -1}, .events = -1};
    snprintf(cgroup->name.text, sizeof cgroup->name.text, "job-%" PRIu64, ++delegated.serial);
    if (!prepare(cgroup, limits)) {
        if (!delegated.warned) {
            log_warning("cannot make a cgroup in %s: %s; keepers enforce job_limits meanwhile",
                        delegated.path, strerror(errno));
        }
        delegated.warned = true;
        destroy(cgroup);
        return NULL;
    }
    if (limits->processes > 0) {
        uv_poll_start(&cgroup->poll, UV_PRIORITIZED, on_event);
    }
    if (limits->cpu_percent > 0 &&
        limit_cpu(cgroup->descriptors[CGROUP_DIRECTORY], limits->cpu_percent)) {
        limits->cpu_percent = 0;
    }
    limits->memory_bytes = limits->processes = 0;
    limits->flags |= LIMITS_IN_CGROUP;
    return cgroup;
}

const int *cgroup_descriptors(const struct cgroup *cgroup)
{
    return cgroup->descriptors;
}

static void on_closed(uv_handle_t *poll)
{
    destroy(CONTAINER_OF(poll, struct cgroup, poll));
}

void cgroup_finish(struct cgroup *cgroup, struct task_usage *usage)
{
    const int directory = cgroup->descriptors[CGROUP_DIRECTORY];
    const uint64_t cpu_ms = read_number(directory, "cpu.stat", "\nusage_usec ") / 1000;
    usage->cpu_ms = MAX(usage->cpu_ms, cpu_ms);
    /* "oom" counts only this cgroup's own limit, and "oom_kill" any shortage that killed in it. */
    if (read_number(directory, "memory.events", "\noom ") > 0 &&
        read_number(directory, "memory.events", "\noom_kill ") > 0) {
        /* Otherwise the keeper's figure stands, because the kernel's includes the page cache. */
        const uint64_t peak_bytes = read_number(directory, "memory.max", "\n");
        usage->peak_memory_bytes = MAX(usage->peak_memory_bytes, peak_bytes);
        usage->exceeded = EXCEEDED_MEMORY;
    } else if (number_in(cgroup->events, "\nmax ") > 0 &&
               read_number(directory, "pids.max", "\n") > 0) {
        usage->exceeded = EXCEEDED_PROCESSES;
    }
    uv_close((uv_handle_t *)&cgroup->poll, on_closed);
}
