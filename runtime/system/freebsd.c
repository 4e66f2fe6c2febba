#include "runtime/system/system.h"

#include "runtime/base/memory.h"

#include <sys/param.h>
#include <sys/procctl.h>
#include <sys/sysctl.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

const char system_config_dir[] = "/usr/local/etc/sonbal";
const char system_credential_dir[] = "/var/db/sonbal-openai";
const char *const system_service_state_dirs[] = {"/var/db/sonbal", NULL};

static bool control(int command, void *data)
{
    return procctl(P_PID, getpid(), command, data) == 0;
}

bool system_hide_process(void)
{
    int mode = PROC_TRACE_CTL_DISABLE;
    return control(PROC_TRACE_CTL, &mode);
}

bool system_become_reaper(void)
{
    return control(PROC_REAP_ACQUIRE, NULL) || errno == EBUSY;
}

bool system_signal_when_orphaned(int signal)
{
    return control(PROC_PDEATHSIG_CTL, &signal);
}

void system_reset_signals(void)
{
    const struct sigaction action = {.sa_handler = SIG_DFL};
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        sigaction(signal, &action, NULL);
    }
}

void system_set_name(const char *name)
{
    setproctitle("-%s", name);
}

/* jemalloc does so by itself. */
void system_return_memory(void)
{
}

void system_share_heap(void)
{
}

unsigned system_count_threads(void)
{
    const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    struct kinfo_proc process;
    size_t size = sizeof process;
    return sysctl(name, COUNT_OF(name), &process, &size, NULL, 0) == 0
               ? (unsigned)process.ki_numthreads
               : 0;
}

char *system_executable_path(void)
{
    const int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1};
    char path[MAXPATHLEN];
    size_t size = sizeof path;
    return sysctl(name, COUNT_OF(name), path, &size, NULL, 0) == 0 ? realpath(path, NULL) : NULL;
}

char *system_image_path(pid_t pid)
{
    (void)pid;
    return system_executable_path();
}

int system_open_executable(void)
{
    char *const path = system_executable_path();
    const int descriptor = path != NULL ? open(path, O_EXEC | O_CLOEXEC) : -1;
    free(path);
    return descriptor;
}

int system_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    const int descriptor = openat(folder, path, flags | O_CLOEXEC | O_RESOLVE_BENEATH, mode);
    if (descriptor < 0 && errno == ENOTCAPABLE) {
        errno = EXDEV;
    }
    return descriptor;
}

int system_open_unnamed(int folder, mode_t mode)
{
    (void)folder;
    (void)mode;
    errno = EOPNOTSUPP;
    return -1;
}

bool system_name_file(int file, int folder, const char *name)
{
    return linkat(file, "", folder, name, AT_EMPTY_PATH) == 0;
}

bool system_cached_status(const char *path, bool follow_link, struct path_status *status)
{
    (void)path;
    (void)follow_link;
    (void)status;
    return false;
}

bool system_local_status(const char *path, bool follow_link, struct path_status *status)
{
    return system_cached_status(path, follow_link, status);
}

void system_widen_pipe(int descriptor)
{
    (void)descriptor;
}

ssize_t system_peek_pipe(int descriptor, char *data, size_t size)
{
    (void)descriptor;
    (void)data;
    (void)size;
    errno = ENOSYS;
    return -1;
}

ssize_t system_file_to_pipe(int file, uint64_t offset, int pipe, size_t length)
{
    char chunk[16 * 1024];
    const ssize_t count =
        pread(file, chunk, length < sizeof chunk ? length : sizeof chunk, (off_t)offset);
    return count > 0 ? write(pipe, chunk, (size_t)count) : count;
}

size_t system_splice_to_pipe(int socket, int pipe, size_t length)
{
    (void)socket;
    (void)pipe;
    (void)length;
    return 0;
}

ssize_t system_splice(int from, int to, size_t limit, struct buffer *unsent)
{
    (void)from;
    (void)to;
    (void)limit;
    (void)unsent;
    return 0;
}

const char *system_signal_name(int signal)
{
    return signal > 0 && signal < sys_nsig ? sys_signame[signal] : NULL;
}

/* Returns every descendant, then an entry without REAPER_PIDINFO_VALID; NULL on failure. */
static struct procctl_reaper_pidinfo *list_descendants(void)
{
    struct procctl_reaper_status status;
    if (!control(PROC_REAP_STATUS, &status)) {
        return NULL;
    }
    struct procctl_reaper_pids list = {.rp_count = status.rs_descendants + SYSTEM_CHILDREN_MAX};
    list.rp_pids = memory_zeroed((list.rp_count + 1) * sizeof *list.rp_pids);
    if (!control(PROC_REAP_GETPIDS, &list)) {
        free(list.rp_pids);
        return NULL;
    }
    return list.rp_pids;
}

static bool is_valid(const struct procctl_reaper_pidinfo *entry)
{
    return entry != NULL && (entry->pi_flags & REAPER_PIDINFO_VALID) != 0;
}

bool system_list_children(struct children *children)
{
    struct procctl_reaper_pidinfo *const list = list_descendants();
    const bool listed = list != NULL;
    children->count = 0;
    for (const struct procctl_reaper_pidinfo *entry = list;
         is_valid(entry) && children->count < SYSTEM_CHILDREN_MAX; entry++) {
        if ((entry->pi_flags & REAPER_PIDINFO_CHILD) != 0) {
            children->pids[children->count++] = entry->pi_pid;
        }
    }
    free(list);
    return listed;
}

static void count_descendants(struct pid_set *pid_set)
{
    struct procctl_reaper_pidinfo *const list = list_descendants();
    for (const struct procctl_reaper_pidinfo *entry = list; is_valid(entry); entry++) {
        if ((entry->pi_flags & REAPER_PIDINFO_ZOMBIE) == 0) {
            pid_set_add(pid_set, entry->pi_pid);
        }
    }
    free(list);
}

static void signal_descendants(int signal)
{
    struct procctl_reaper_kill request = {.rk_sig = signal};
    control(PROC_REAP_KILL, &request);
}

void system_terminate_descendants(struct pid_set *pid_set)
{
    /* The kernel reaches the whole tree in one call, so a later one has nothing to add. */
    if (pid_set->count == 0) {
        count_descendants(pid_set);
        signal_descendants(SIGTERM);
        signal_descendants(SIGCONT);
    }
}

void system_kill_descendants(struct pid_set *pid_set)
{
    count_descendants(pid_set);
    signal_descendants(SIGKILL);
}

/* A zombie's group cannot be asked for here, so nothing else would overtake a chain of forks. */
void system_kill_heirs(pid_t child)
{
    struct procctl_reaper_kill request = {
        .rk_sig = SIGKILL, .rk_flags = REAPER_KILL_SUBTREE, .rk_subtree = child};
    control(PROC_REAP_KILL, &request);
}
