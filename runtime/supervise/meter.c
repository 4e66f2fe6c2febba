#include "runtime/supervise/meter.h"

#include "runtime/base/io.h"

#include <signal.h>
#include <sys/param.h>
#include <time.h>

enum {
    /* A command that ends sooner than this is never sampled. */
    INTERVAL_MIN_MS = 10,
    INTERVAL_THROTTLED_MS = 50,
    INTERVAL_BUSY_MS = 250,
    INTERVAL_ASLEEP_MS = 1000,
    /* How fast a runaway is assumed to grow. A busy tree is sampled before it can reach a limit. */
    BYTES_PER_MS = 4 * 1024 * 1024,
    TASKS_PER_MS = 20,
    /* The interval is at least this many times the CPU time that the last sample took. */
    COST_FACTOR = 50,
    COST_FACTOR_NEAR_LIMIT = 4,
    /* With this many processes, a tree that is halfway to its limit could starve its keeper. */
    CROWD = 256,
    /* How much unused CPU time a tree may save up, as time at its full share. */
    CREDIT_MS = 100,
    PAUSE_MAX_MS = 1000,
};

struct meter meter_start(const struct task_options *options)
{
    struct meter meter = {.limits = options->limits, .due_ms = UINT64_MAX};
    if (options->kind == TASK_COMMAND) {
        meter.tmpfs = tmpfs_share_start((options->limits.flags & LIMITS_OWN_SHARED_MEMORY) != 0);
        meter.sampled_ms = io_now_ms();
        meter.interval_ms = INTERVAL_MIN_MS;
        meter.due_ms = meter.sampled_ms + INTERVAL_MIN_MS;
    }
    return meter;
}

static uint64_t own_cpu_us(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static bool is_over(uint64_t amount, uint64_t limit)
{
    return limit > 0 && amount > limit;
}

/* A mapped file of a tmpfs is in both of the last two amounts, so only the larger one counts. */
static uint64_t memory_of(const struct usage_sample *sample, uint64_t tmpfs_bytes)
{
    return sample->anonymous_bytes + MAX(sample->shared_bytes, tmpfs_bytes);
}

static uint64_t proportional_memory(const struct meter *meter, uint64_t tmpfs_bytes)
{
    const struct usage_sample sample = system_measure_descendants(
        &(struct usage_query){.proportional = true, .enough_tasks = meter->limits.processes});
    return memory_of(&sample, tmpfs_bytes);
}

/* Walks page tables only if the upper bound would be a new peak or past the limit. A sample is not
 * atomic, and processes that come and go during it can be counted twice, so a second sample must
 * confirm what would end the tree. */
static uint64_t refine_memory(const struct meter *meter, uint64_t processes, uint64_t tmpfs_bytes)
{
    const uint64_t limit = meter->limits.memory_bytes;
    if (!is_over(meter->bound_bytes, limit) &&
        (processes <= 1 || meter->bound_bytes <= meter->usage.peak_memory_bytes)) {
        return meter->bound_bytes;
    }
    const uint64_t first = proportional_memory(meter, tmpfs_bytes);
    const uint64_t second = is_over(first, limit) ? proportional_memory(meter, tmpfs_bytes) : first;
    return MIN(first, second);
}

static uint64_t count_tasks(const struct meter *meter)
{
    const struct usage_query query = {.enough_tasks = meter->limits.processes};
    return system_measure_descendants(&query).tasks;
}

/* Updates the meter's figures. Returns whether the tree has done anything since the last sample. */
static bool take_sample(struct meter *meter, const struct tree *tree)
{
    const struct task_limits *const limits = &meter->limits;
    struct task_usage *const usage = &meter->usage;
    struct usage_query query = {.enough_tasks = limits->processes};
    tmpfs_share_look(&meter->tmpfs, &query);
    const struct usage_sample sample = system_measure_descendants(&query);
    if (sample.processes >= CROWD && is_over(sample.processes * 2, limits->processes)) {
        system_deprioritize_group(tree->main);
    }
    if (is_over(sample.tasks, limits->processes)) {
        const bool confirmed = is_over(count_tasks(meter), limits->processes);
        usage->exceeded = confirmed ? EXCEEDED_PROCESSES : EXCEEDED_NONE;
        meter->tasks = limits->processes;
        return true;
    }
    const uint64_t tmpfs_bytes = tmpfs_share_charge(&meter->tmpfs, &sample);
    const uint64_t bound_bytes = memory_of(&sample, tmpfs_bytes);
    const uint64_t cpu_ms = sample.cpu_ms + tree->reaped_cpu_us / 1000;
    if (!sample.running && cpu_ms <= usage->cpu_ms && bound_bytes == meter->bound_bytes &&
        sample.tasks == meter->tasks) {
        return false;
    }
    meter->tasks = sample.tasks;
    meter->bound_bytes = bound_bytes;
    meter->memory_bytes = refine_memory(meter, sample.processes, tmpfs_bytes);
    usage->cpu_ms = MAX(usage->cpu_ms, cpu_ms);
    usage->peak_memory_bytes = MAX(usage->peak_memory_bytes, meter->memory_bytes);
    if (is_over(meter->memory_bytes, limits->memory_bytes)) {
        usage->exceeded = EXCEEDED_MEMORY;
    }
    return true;
}

static uint64_t time_to_reach(uint64_t limit, uint64_t amount, uint64_t per_ms)
{
    return limit > 0 ? (limit - MIN(limit, amount)) / per_ms : UINT64_MAX;
}

static uint64_t next_interval(const struct meter *meter, bool active, uint64_t cost_us)
{
    const struct task_limits *const limits = &meter->limits;
    const uint64_t cheap_ms = cost_us * COST_FACTOR / 1000;
    if (!active) {
        return MAX(cheap_ms, MIN(meter->interval_ms * 2, INTERVAL_ASLEEP_MS));
    }
    const uint64_t longest_ms = limits->cpu_percent > 0 ? INTERVAL_THROTTLED_MS : INTERVAL_BUSY_MS;
    const uint64_t relaxed_ms = MAX(cheap_ms, MIN(meter->interval_ms * 3 / 2, longest_ms));
    const uint64_t safe_ms =
        MIN(time_to_reach(limits->memory_bytes, meter->memory_bytes, BYTES_PER_MS),
            time_to_reach(limits->processes, meter->tasks, TASKS_PER_MS));
    const uint64_t shortest_ms = MAX(INTERVAL_MIN_MS, cost_us * COST_FACTOR_NEAR_LIMIT / 1000);
    return MAX(shortest_ms, MIN(relaxed_ms, safe_ms));
}

/* Keeps the tree stopped for as long as it has used more than its share of the CPU. */
static void throttle(struct meter *meter, uint64_t used_ms, uint64_t elapsed_ms)
{
    const int64_t percent = meter->limits.cpu_percent;
    meter->cpu_debt += (int64_t)used_ms * 100 - (int64_t)elapsed_ms * percent;
    meter->cpu_debt = MAX(meter->cpu_debt, -CREDIT_MS * percent);
    const bool pausing = meter->cpu_debt > 0;
    /* Pausing again reaches any process that was born during the last pause. */
    if (pausing || meter->paused) {
        system_pause_descendants(pausing);
        meter->interval_ms =
            pausing ? (uint64_t)MIN(meter->cpu_debt / percent + 1, PAUSE_MAX_MS) : INTERVAL_MIN_MS;
    }
    meter->paused = pausing;
}

bool meter_check(struct meter *meter, const struct tree *tree)
{
    const uint64_t now = io_now_ms();
    if (now < meter->due_ms) {
        return true;
    }
    const uint64_t earlier_cpu_ms = meter->usage.cpu_ms;
    const uint64_t start_us = own_cpu_us();
    const bool active = take_sample(meter, tree);
    if (meter->usage.exceeded != EXCEEDED_NONE) {
        /* The main process leads a group, and one signal to that stops most of a runaway at once.
         */
        kill(-tree->main, SIGKILL);
        return false;
    }
    meter->interval_ms = next_interval(meter, active, own_cpu_us() - start_us);
    if (meter->limits.cpu_percent > 0) {
        throttle(meter, meter->usage.cpu_ms - earlier_cpu_ms, now - meter->sampled_ms);
    }
    meter->sampled_ms = now;
    meter->due_ms = io_now_ms() + meter->interval_ms;
    return true;
}

/* The kernel's totals cover what no sample saw. The samples cover what those totals lack: memory
 * that several processes held at once, and children of a parent that ignores SIGCHLD. */
struct task_usage meter_finish(const struct meter *meter, const struct tree *tree)
{
    return (struct task_usage){
        .cpu_ms = MAX(meter->usage.cpu_ms, tree->reaped_cpu_us / 1000),
        .peak_memory_bytes = MAX(meter->usage.peak_memory_bytes, tree->largest_resident_bytes),
        .exceeded = meter->usage.exceeded,
        .measured = true,
    };
}
