#include "runtime/supervise/tree.h"

#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    GRACE_MS = 1000,
    /* No signal announces a new orphan, so the tree is looked at this often while it ends. */
    LOOK_MS = 20,
    LOOK_MAX_MS = 500,
    /* So that a stream of short-lived orphans cannot keep a keeper from its deadlines. */
    REAP_BATCH = 256,
};

static void on_child(int signal)
{
    (void)signal;
}

void tree_prepare_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    system_reset_signals();
    const struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &action, NULL);
}

static struct timespec timespec_of(uint64_t milliseconds)
{
    return (struct timespec){(time_t)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000000};
}

bool tree_wait(int descriptor, uint64_t deadline)
{
    const uint64_t now = io_now_ms();
    const struct timespec timeout = timespec_of(deadline > now ? deadline - now : 0);
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGCHLD);
    /* Left blocked, each timer's SIGCONT would stay queued, and count against the user's limit. */
    sigdelset(&mask, SIGCONT);
    struct pollfd entry = {.fd = descriptor, .events = POLLIN};
    return ppoll(&entry, 1, &timeout, &mask) > 0;
}

static void kill_group_of(pid_t pid)
{
    const pid_t group = getpgid(pid);
    if (group > 1 && group != getpgrp()) {
        kill(-group, SIGKILL);
    }
}

void tree_reap_with_group(pid_t pid, int *status)
{
    kill_group_of(pid);
    waitpid(pid, status, 0);
}

static void add_usage(struct tree *tree, const struct rusage *usage)
{
    tree->reaped_cpu_us += (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
                           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
    tree->largest_resident_bytes =
        MAX(tree->largest_resident_bytes, (uint64_t)usage->ru_maxrss * 1024);
}

/* Returns the pid of a child that it reaped, 0 if none has ended, or -1 if there is none. */
static pid_t reap_one(bool killing, int *status, struct rusage *usage)
{
    if (!killing) {
        return wait4(-1, status, WNOHANG, usage);
    }
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0) {
        return -1;
    }
    if (child.si_pid > 0) {
        kill_group_of(child.si_pid);
        wait4(child.si_pid, status, 0, usage);
    }
    return child.si_pid;
}

/* Returns whether it collected any child. */
static bool reap(struct tree *tree, bool killing)
{
    for (int count = 0; count < REAP_BATCH; count++) {
        int status = 0;
        struct rusage usage = {0};
        const pid_t pid = reap_one(killing, &status, &usage);
        if (pid <= 0) {
            tree->empty = pid < 0 && errno == ECHILD;
            return count > 0;
        }
        add_usage(tree, &usage);
        if (pid == tree->main && !tree->main_ended) {
            tree->main_ended = true;
            tree->main_status = status;
        }
    }
    /* There may be more, whose signals were merged into the one that has been taken. */
    raise(SIGCHLD);
    return true;
}

void tree_reap(struct tree *tree)
{
    reap(tree, false);
}

void tree_set_wakers(struct tree *tree)
{
    /* One timer that repeats would not do: SIGSTOP discards its signal, and it never fires again.
     */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    while (!tree->empty && tree->waker_count < TREE_WAKERS &&
           timer_create(CLOCK_MONOTONIC, &event, &tree->wakers[tree->waker_count]) == 0) {
        const struct itimerspec delay = {.it_value =
                                             timespec_of((uint64_t)GRACE_MS << tree->waker_count)};
        timer_settime(tree->wakers[tree->waker_count++], 0, &delay, NULL);
    }
}

void tree_terminate(struct tree *tree)
{
    const uint64_t deadline = io_now_ms() + GRACE_MS;
    while (!tree->empty && io_now_ms() < deadline) {
        system_terminate_descendants(&tree->signalled);
        const uint64_t next_look = io_now_ms() + LOOK_MS;
        tree_wait(-1, next_look < deadline ? next_look : deadline);
        tree_reap(tree);
    }
}

static void kill_children(void)
{
    struct children children;
    system_list_children(&children);
    for (size_t index = 0; index < children.count; index++) {
        kill(children.pids[index], SIGKILL);
    }
}

bool tree_kill(struct tree *tree, uint64_t deadline)
{
    uint64_t pause = LOOK_MS;
    bool advancing = false;
    while (!tree->empty && io_now_ms() < deadline) {
        /* While children keep ending, only they are signalled: that is quick enough to overtake a
         * chain that forks and exits, and each death hands over the next generation. */
        if (!advancing) {
            system_kill_descendants(&tree->signalled);
        }
        kill_children();
        tree_wait(-1, io_now_ms() + pause);
        advancing = reap(tree, true);
        pause = advancing || pause >= LOOK_MAX_MS ? pause : pause + LOOK_MS;
    }
    return tree->empty;
}

uint32_t tree_finish(struct tree *tree)
{
    const uint32_t count = tree->signalled.count - pid_set_has(&tree->signalled, tree->main);
    pid_set_free(&tree->signalled);
    while (tree->waker_count > 0) {
        timer_delete(tree->wakers[--tree->waker_count]);
    }
    return count;
}
