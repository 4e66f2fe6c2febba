#include "runtime/system/system.h"

#include "runtime/base/buffer.h"
#include "runtime/system/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { OPEN_ATTEMPTS = 64, WIDE_PIPE_BYTES = 256 * 1024 };

const char system_config_dir[] = "/etc/sonbal";
const char system_credential_dir[] = "/var/lib/sonbal-openai";
const char *const system_service_state_dirs[] = {"/var/lib/sonbal", "/var/lib/sonbal-http", NULL};

bool system_hide_process(void)
{
    return prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0;
}

/* In the /proc of another PID namespace, a listed number means another process than kill takes. */
static bool proc_is_ours(void)
{
    char number[sizeof "2147483647"] = "";
    errno = ESRCH;
    return readlink("/proc/self", number, sizeof number - 1) > 0 &&
           strtol(number, NULL, 10) == getpid();
}

bool system_become_reaper(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) == 0 && proc_is_ours() &&
           access("/proc/thread-self/children", R_OK) == 0;
}

bool system_signal_when_orphaned(int signal)
{
    return prctl(PR_SET_PDEATHSIG, (unsigned long)signal, 0UL, 0UL, 0UL) == 0;
}

void system_reset_signals(void)
{
    /* The raw call also reaches the two signals that glibc reserves, which its posix_spawn leaves
     * ignored. All zero is SIG_DFL in every architecture's layout. */
    static const unsigned long default_action[8] = {0};
    for (int signal = 1; signal < NSIG; signal++) {
        syscall(SYS_rt_sigaction, signal, default_action, NULL, (size_t)(NSIG - 1) / 8);
    }
}

void system_set_name(const char *name)
{
    prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL);
}

void system_return_memory(void)
{
    malloc_trim(0);
}

void system_share_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
}

unsigned system_count_threads(void)
{
    /* A folder has two links, and one more for each folder in it. */
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? (unsigned)tasks.st_nlink - 2 : 0;
}

char *system_executable_path(void)
{
    return realpath("/proc/self/exe", NULL);
}

char *system_image_path(pid_t pid)
{
    return pid == 0 ? memory_copy_text("/proc/self/exe") : text_format("/proc/%ld/exe", (long)pid);
}

int system_open_executable(void)
{
    return open("/proc/self/exe", O_PATH | O_CLOEXEC);
}

int system_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    const struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = mode,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
    };
    long descriptor = -1;
    /* EAGAIN means that a rename anywhere raced with a "..", and the kernel could not be sure. */
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        descriptor = syscall(SYS_openat2, folder, path, &how, sizeof how);
        if (descriptor >= 0 || errno != EAGAIN) {
            break;
        }
    }
    return (int)descriptor;
}

int system_open_unnamed(int folder, mode_t mode)
{
    return openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

bool system_name_file(int file, int folder, const char *name)
{
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return linkat(AT_FDCWD, path, folder, name, AT_SYMLINK_FOLLOW) == 0;
}

static int64_t nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

static bool find_status(const char *path, bool follow_link, bool cached, struct path_status *status)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC | (follow_link ? 0 : O_NOFOLLOW),
                                 .resolve = cached ? RESOLVE_CACHED : 0};
    const int file = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    *status = (struct path_status){0};
    if (file < 0) {
        return errno == ENOENT || errno == ENOTDIR;
    }
    struct statx found = {0};
    const bool known =
        (cached || changes_are_local(file)) && statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                                                     STATX_BASIC_STATS | STATX_BTIME, &found) == 0;
    close(file);
    *status = (struct path_status){
        .mode = found.stx_mode,
        .owner = found.stx_uid,
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .birth_ns = nanoseconds(found.stx_btime),
        .change_ns = nanoseconds(found.stx_ctime),
    };
    return known;
}

bool system_cached_status(const char *path, bool follow_link, struct path_status *status)
{
    return find_status(path, follow_link, true, status);
}

bool system_local_status(const char *path, bool follow_link, struct path_status *status)
{
    return find_status(path, follow_link, false, status);
}

void system_widen_pipe(int descriptor)
{
    fcntl(descriptor, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
}

const char *system_signal_name(int signal)
{
    return sigabbrev_np(signal);
}
