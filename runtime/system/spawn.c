#include "runtime/system/spawn.h"

#include "runtime/system/system.h"
#include "runtime/system/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Puts sources[n] at descriptor n, and closes the rest. */
static bool place_descriptors(int *sources, int count)
{
    for (int target = 0; target < count; target++) {
        /* One that stands where another must go is moved out of the way first. */
        if (sources[target] < count && sources[target] != target) {
            sources[target] = fcntl(sources[target], F_DUPFD, count);
            if (sources[target] < 0) {
                return false;
            }
        }
    }
    for (int target = 0; target < count; target++) {
        const int source = sources[target];
        if ((source == target ? fcntl(target, F_SETFD, 0) : dup2(source, target)) < 0) {
            return false;
        }
    }
    closefrom(count);
    return true;
}

/* Runs in the parent's memory, so it only makes system calls. It returns only if one failed. */
static void become(const struct spawn_spec *spec)
{
    int sources[SPAWN_DESCRIPTORS_MAX + 1];
    const int count = (int)spec->descriptor_count;
    for (int index = 0; index < count; index++) {
        sources[index] = spec->descriptors[index];
    }
    sources[count] = spec->image;
    if (setsid() < 0 || !place_descriptors(sources, count + (spec->path == NULL)) ||
        (spec->open_files != NULL && setrlimit(RLIMIT_NOFILE, spec->open_files) != 0)) {
        return;
    }
    if (spec->path != NULL) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        execve(spec->path, spec->arguments, spec->environment);
    } else if (fcntl(count, F_SETFD, FD_CLOEXEC) == 0) {
        fexecve(count, spec->arguments, spec->environment);
    }
}

/* To move a process into a cgroup, the kernel may wait milliseconds for an RCU grace period. It
 * needs no wait to create one there. Returns -1 if it cannot do that. */
static pid_t start_in_cgroup(const struct spawn_spec *spec, volatile int *exec_error)
{
    int *const shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        return -1;
    }
    const pid_t child = system_fork_into_cgroup(spec->cgroup[0]);
    if (child == 0) {
        become(spec);
        *shared = errno;
        _exit(127);
    }
    *exec_error = *shared;
    munmap(shared, sizeof *shared);
    return child;
}

/* posix_spawn cannot start a session on FreeBSD, nor run a descriptor, and costs more. */
enum spawn_result spawn(const struct spawn_spec *spec, pid_t *pid)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    volatile int exec_error = 0;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = spec->cgroup != NULL ? start_in_cgroup(spec, &exec_error) : -1;
    if (child < 0) {
        child = vfork();
    }
    if (child == 0) {
        if (spec->cgroup == NULL || write(spec->cgroup[1], "0", 1) == 1) {
            become(spec);
        }
        exec_error = errno;
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const int error = child < 0 ? errno : exec_error;
    if (child > 0 && error != 0) {
        waitpid(child, NULL, 0);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    *pid = child;
    errno = error;
    return child < 0 ? SPAWN_FORK_FAILED : error != 0 ? SPAWN_EXEC_FAILED : SPAWN_STARTED;
}

int spawn_and_wait(struct spawn_spec spec)
{
    pid_t pid = -1;
    int status = 0;
    spec.environment = environ;
    signal(SIGCHLD, SIG_DFL);
    if (spawn(&spec, &pid) != SPAWN_STARTED || waitpid(pid, &status, 0) != pid) {
        return -1;
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
