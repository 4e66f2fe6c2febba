/* Measures descendants through /proc. A process can end at any point of this, so a file that cannot
 * be read counts as empty. */
#include "runtime/system/usage.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/system/linux_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    KIB = 1024,
    BLOCK_BYTES = 512,
    FILE_BYTES_MAX = 1024 * 1024,
    DESCRIPTORS_MAX = 1024,     /* How many of a process's descriptors are looked at. */
    FORKED_WITHOUT_EXEC = 0x40, /* The kernel's PF_FORKNOEXEC. */
};

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_PARENT = 4, STAT_FLAGS = 9, STAT_UTIME = 14, STAT_CSTIME = 17, STAT_THREADS = 20 };

struct survey {
    const struct usage_query *query;
    struct usage_sample sample;
    uint64_t ticks;
    struct buffer text; /* The file that was read last. */
};

static bool read_file(struct survey *survey, int directory, const char *name)
{
    buffer_drop(&survey->text, survey->text.length);
    int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    const bool complete = file >= 0 && io_read_all(file, FILE_BYTES_MAX, &survey->text);
    io_close(&file);
    return complete;
}

/* A label starts with a newline, which the kernel escapes in a process's name. */
static uint64_t number_after(const struct survey *survey, const char *label)
{
    const char *const found = strstr(buffer_text(&survey->text), label);
    return found != NULL ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Once a process's first thread has exited, only its other threads show its memory and files. */
static int open_last_thread(int process)
{
    DIR *const threads = io_open_listing(process, "task", 0);
    char path[sizeof "task/" + NAME_MAX] = "";
    for (const struct dirent *each = NULL; threads != NULL && (each = readdir(threads)) != NULL;) {
        snprintf(path, sizeof path, "task/%s", each->d_name);
    }
    if (threads != NULL) {
        closedir(threads);
    }
    return openat(process, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void add_memory(struct survey *survey, int thread)
{
    struct usage_sample *const sample = &survey->sample;
    /* A non-dumpable process hides smaps_rollup, and then all of its pages count as its own. */
    if (survey->query->proportional && read_file(survey, thread, "smaps_rollup")) {
        sample->anonymous_bytes +=
            KIB * (number_after(survey, "\nPss_Anon:") + number_after(survey, "\nSwapPss:"));
        sample->shared_bytes += KIB * number_after(survey, "\nPss_Shmem:");
    } else if (read_file(survey, thread, "status")) {
        sample->anonymous_bytes +=
            KIB * (number_after(survey, "\nRssAnon:") + number_after(survey, "\nVmSwap:"));
        sample->shared_bytes += KIB * number_after(survey, "\nRssShmem:");
    }
}

static void add_open_files(struct survey *survey, int thread)
{
    const struct usage_query *const query = survey->query;
    DIR *const listing = io_open_listing(thread, "fd", 0);
    if (listing == NULL) {
        return;
    }
    const struct dirent *each = NULL;
    for (int count = 0; count < DESCRIPTORS_MAX && (each = readdir(listing)) != NULL; count++) {
        /* The link's own mode tells how the file was opened. AT_STATX_DONT_SYNC keeps a network
         * file system that hangs from holding up the caller. */
        struct stat link;
        struct statx file;
        if (fstatat(dirfd(listing), each->d_name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
            (link.st_mode & S_IWUSR) == 0 ||
            statx(dirfd(listing), each->d_name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS,
                  &file) != 0 ||
            !S_ISREG(file.stx_mode)) {
            continue;
        }
        for (size_t index = 0; index < query->device_count; index++) {
            if (query->devices[index] == makedev(file.stx_dev_major, file.stx_dev_minor)) {
                survey->sample.has_open_file = true;
                survey->sample.open_bytes += file.stx_blocks * BLOCK_BYTES;
            }
        }
    }
    closedir(listing);
}

/* Reads the numbers of /proc/PID/stat up to STAT_THREADS, and returns the state's letter or 0. */
static char read_stat(struct survey *survey, int process, uint64_t *fields)
{
    /* "PID (NAME) STATE PARENT ...", where NAME can hold anything. */
    const char *const name_end =
        read_file(survey, process, "stat") ? strrchr(buffer_text(&survey->text), ')') : NULL;
    if (name_end == NULL || strlen(name_end) < sizeof ") S ") {
        return 0;
    }
    const char *cursor = name_end + strlen(") S");
    for (int field = STAT_PARENT; field <= STAT_THREADS; field++) {
        char *end = NULL;
        fields[field] = strtoull(cursor, &end, 10);
        cursor = end;
    }
    return name_end[2];
}

static void add_process(struct survey *survey, int process, uint64_t pid)
{
    struct usage_sample *const sample = &survey->sample;
    uint64_t fields[STAT_THREADS + 1] = {0};
    const char state = read_stat(survey, process, fields);
    for (int field = STAT_UTIME; field <= STAT_CSTIME; field++) {
        survey->ticks += fields[field];
    }
    sample->tasks += fields[STAT_THREADS] > 1 ? fields[STAT_THREADS] - 1 : 0;
    sample->running = sample->running || state == 'R';
    int other = state == 'Z' && fields[STAT_THREADS] > 1 ? open_last_thread(process) : -1;
    const int thread = other >= 0 ? other : process;
    /* Between vfork and exec, a child shows all of its parent's memory as its own. */
    const bool borrows_memory =
        survey->query->proportional && (fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC) != 0 &&
        syscall(SYS_kcmp, (pid_t)pid, (pid_t)fields[STAT_PARENT], KCMP_VM, 0UL, 0UL) == 0;
    if (!borrows_memory) {
        add_memory(survey, thread);
    }
    if (read_file(survey, process, "io")) {
        const uint64_t all = number_after(survey, "\nwchar:");
        const uint64_t to_disk = number_after(survey, "\nwrite_bytes:");
        sample->written_bytes += all > to_disk ? all - to_disk : 0;
    }
    if (survey->query->device_count > 0) {
        add_open_files(survey, thread);
    }
    io_close(&other);
}

/* A child counts as soon as it is listed, so a fork bomb is found before most of it is visited. */
static void queue_children(struct survey *survey, int process, struct buffer *queue)
{
    struct buffer children = {0};
    linux_read_children(process, &children);
    const char *cursor = buffer_text(&children);
    for (uint64_t pid = 0; text_read_number(&cursor, &pid) && *cursor == ' '; cursor++) {
        buffer_append(queue, &pid, sizeof pid);
        survey->sample.processes++;
        survey->sample.tasks++;
    }
    buffer_free(&children);
}

struct usage_sample system_measure_descendants(const struct usage_query *query)
{
    /* Linux's PID_MAX_LIMIT. It bounds the walk of a tree that grows as fast as it is walked. */
    const uint64_t enough = query->enough_tasks > 0 ? query->enough_tasks : UINT64_C(1) << 22;
    struct survey survey = {.query = query};
    struct buffer queue = {0};
    int process = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    queue_children(&survey, process, &queue);
    io_close(&process);
    uint64_t pid = 0;
    for (size_t next = 0; next < queue.length && survey.sample.tasks <= enough;
         next += sizeof pid) {
        char path[sizeof "/proc/-2147483648"];
        memcpy(&pid, queue.data + next, sizeof pid);
        snprintf(path, sizeof path, "/proc/%d", (int)pid);
        process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (process >= 0) {
            add_process(&survey, process, pid);
            queue_children(&survey, process, &queue);
        } else {
            survey.sample.tasks--;
        }
        io_close(&process);
    }
    buffer_free(&queue);
    buffer_free(&survey.text);
    survey.sample.cpu_ms = survey.ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    return survey.sample;
}

void system_deprioritize_group(pid_t group)
{
    setpriority(PRIO_PGRP, (id_t)group, PRIO_MAX);
}

bool system_measure_tmpfs(const char *path, dev_t *device, uint64_t *bytes)
{
    struct statfs system;
    struct stat status;
    if (statfs(path, &system) != 0 || system.f_type != TMPFS_MAGIC || stat(path, &status) != 0) {
        return false;
    }
    *device = status.st_dev;
    *bytes = (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize;
    return true;
}

void system_prefer_for_oom_kill(void)
{
    static const char highest[] = "1000";
    static const char path[] = "/proc/self/oom_score_adj";
    int file = open(path, O_WRONLY | O_CLOEXEC);
    /* The files in /proc of a non-dumpable process belong to root. */
    if (file < 0 && errno == EACCES) {
        prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
        file = open(path, O_WRONLY | O_CLOEXEC);
        prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);
    }
    if (file >= 0) {
        io_write_all(file, highest, strlen(highest));
    }
    io_close(&file);
}

pid_t system_fork_into_cgroup(int directory)
{
    struct clone_args arguments = {
        .flags = CLONE_VFORK | CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = (unsigned)directory,
    };
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}
