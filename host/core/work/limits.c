#include "host/core/work/limits.h"

#include "host/base/config/settings.h"
#include "runtime/execution/cgroup.h"
#include "runtime/system/usage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define IN_SETTINGS(name) "job_limits." name " in sonbal.json"
#define IN_RULES(name) "limits." name " in .sonbal/rules.json"

struct limited {
    struct attachment attachment;
    struct work *work;
    struct task_limits limits;
    const char *memory_setting;
    const char *processes_setting;
    struct cgroup *cgroup;
};

/* It is measured on first use, from files that the kernel makes up and so do not block. */
static const struct capacity *capacity(void)
{
    static struct capacity measured;
    static bool is_measured;
    if (!is_measured) {
        measured = system_capacity();
        is_measured = true;
    }
    return &measured;
}

static uint64_t memory_bytes_of(const struct size_limits *size)
{
    return size->memory_bytes + capacity()->memory_bytes * size->memory_percent / 100;
}

struct task_limits limits_configured(void)
{
    const struct job_limits *const limits = &settings()->job_limits;
    /* A default that the machine could not reach would leave no process for a neighbour. */
    const uint64_t half = MAX(capacity()->tasks / 2, 1);
    return (struct task_limits){
        .memory_bytes = memory_bytes_of(&limits->size),
        .processes =
            limits->processes_chosen ? limits->size.processes : MIN(limits->size.processes, half),
        .cpu_percent = (uint32_t)limits->cpu_percent,
    };
}

char *limits_format_size(uint64_t bytes)
{
    const double mib = (double)bytes / (1024 * 1024);
    return mib < 1024 ? text_format("%.4g MiB", mib) : text_format("%.1f GiB", mib / 1024);
}

static void describe(const struct attachment *attachment, struct result *result)
{
    const struct limited *const limited = CONTAINER_OF(attachment, struct limited, attachment);
    const enum exceeded_limit exceeded = limited->work->ending.usage.exceeded;
    if (exceeded == EXCEEDED_MEMORY) {
        char *const size = limits_format_size(limited->limits.memory_bytes);
        result_note(result,
                    "The command was ended because it passed its memory limit of %s (%s). Files "
                    "that it wrote to a /tmp or /dev/shm in memory count too, so remove any that "
                    "are left. Use less memory, or ask the user to raise the limit.",
                    size, limited->memory_setting);
        free(size);
    } else if (exceeded == EXCEEDED_PROCESSES) {
        result_note(result,
                    "The command was ended because it passed its limit of %" PRIu64
                    " processes and threads (%s). Run fewer at once, or ask the user to raise the "
                    "limit.",
                    limited->limits.processes, limited->processes_setting);
    }
}

static void on_gone(struct attachment *attachment)
{
    struct limited *const limited = CONTAINER_OF(attachment, struct limited, attachment);
    if (limited->cgroup != NULL) {
        cgroup_finish(limited->cgroup, &limited->work->ending.usage);
        limited->cgroup = NULL;
        limited->work->cgroup = NULL;
    }
}

/* Returns whether `wanted` was the lower limit. */
static bool lower(uint64_t *limit, uint64_t wanted)
{
    const bool lowers = wanted > 0 && (*limit == 0 || wanted < *limit);
    *limit = lowers ? wanted : *limit;
    return lowers;
}

static void admit(struct work *work)
{
    if (work->options.kind != TASK_COMMAND) {
        work_continue(work);
        return;
    }
    struct limited *const limited = memory_allocate(sizeof *limited);
    *limited = (struct limited){
        .attachment = {.describe = describe, .on_gone = on_gone},
        .work = work,
        .limits = limits_configured(),
    };
    struct task_limits *const limits = &limited->limits;
    limited->memory_setting = lower(&limits->memory_bytes, memory_bytes_of(&work->project_limits))
                                  ? IN_RULES("memory")
                                  : IN_SETTINGS("memory");
    limited->processes_setting = lower(&limits->processes, work->project_limits.processes)
                                     ? IN_RULES("processes")
                                     : IN_SETTINGS("processes");
    limits->flags = work->sandboxed ? LIMITS_OWN_SHARED_MEMORY : 0;
    work->options.limits = *limits;
    limited->cgroup = cgroup_create(&work->options.limits);
    work->cgroup = limited->cgroup != NULL ? cgroup_descriptors(limited->cgroup) : NULL;
    work_attach(work, &limited->attachment);
    work_continue(work);
}

void limits_set_usage(const struct work *work, struct result *result)
{
    const struct ending *const ending = &work->ending;
    const bool never_ran = ending->kind == ENDING_LAUNCH_FAILED ||
                           (ending->kind == ENDING_CANCELLED && ending->duration_ms == 0);
    /* If the keeper was lost, the figures went with it, and zeros would be untrue. */
    if (work->options.kind == TASK_COMMAND && (ending->usage.measured || never_ran)) {
        result_set_number(result, "cpu_ms", ending->usage.cpu_ms);
        result_set_number(result, "peak_memory_bytes", ending->usage.peak_memory_bytes);
    }
    if (ending->usage.exceeded != EXCEEDED_NONE) {
        result_set_text(result, "limit_exceeded",
                        ending->usage.exceeded == EXCEEDED_MEMORY ? "memory" : "processes");
    }
}

const struct layer limits_layer = {.admit = admit};
