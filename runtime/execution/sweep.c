#include "runtime/execution/sweep.h"

#include "runtime/supervise/tree.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { REAP_BATCH = 256, LOOK_MAX_MS = 500 };

static struct {
    const struct sweep_observer *observer;
    uv_signal_t signal;
    uv_timer_t timer;
    bool active;
    uint64_t pause_ms;
    struct pid_set killed;
    /* Helpers, and children from before the first keeper, as when a script ends with `exec sonbal`.
     */
    struct pid_set inherited;
} sweep;

/* A keeper has its own session, so no descendant of one can be in the server's. */
static bool is_orphan(pid_t pid)
{
    return !sweep.observer->is_keeper(pid) && getsid(pid) != getsid(0) &&
           !pid_set_has(&sweep.inherited, pid);
}

/* Returns false when no child has anything to report. */
static bool collect_one(void)
{
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
        child.si_pid == 0) {
        return false;
    }
    const pid_t pid = child.si_pid;
    const bool keeper = sweep.observer->is_keeper(pid);
    if (child.si_code == CLD_STOPPED || child.si_code == CLD_TRAPPED) {
        waitid(P_PID, (id_t)pid, &child, WSTOPPED | WNOHANG);
        if (keeper) {
            sweep.observer->on_keeper_stopped(pid);
        }
    } else if (sweep.active && is_orphan(pid)) {
        tree_reap_with_group(pid, NULL);
    } else {
        waitpid(pid, NULL, 0);
        pid_set_remove(&sweep.inherited, pid);
        if (keeper) {
            system_kill_heirs(pid);
            sweep.observer->on_keeper_reaped(pid);
        }
    }
    return true;
}

/* Returns false when there is certainly no orphan left. */
static bool kill_orphans(void)
{
    struct children children;
    bool found = !system_list_children(&children);
    for (size_t index = 0; index < children.count; index++) {
        if (is_orphan(children.pids[index])) {
            kill(children.pids[index], SIGKILL);
            pid_set_add(&sweep.killed, children.pids[index]);
            found = true;
        }
    }
    return found;
}

static void look(uv_timer_t *timer)
{
    int collected = 0;
    while (collected < REAP_BATCH && collect_one()) {
        collected++;
    }
    if (sweep.active && !kill_orphans()) {
        const uint32_t killed = sweep.killed.count;
        sweep.active = false;
        pid_set_free(&sweep.killed);
        sweep.observer->on_swept(killed);
    }
    if (sweep.active || collected == REAP_BATCH) {
        sweep.pause_ms = collected > 0 ? 1 : sweep.pause_ms + (sweep.pause_ms < LOOK_MAX_MS);
        uv_timer_start(timer, look, sweep.pause_ms, 0);
    }
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)handle;
    (void)signal;
    look(&sweep.timer);
}

bool sweep_open(const struct sweep_observer *observer)
{
    sweep.observer = observer;
    siginfo_t any = {0};
    struct children children;
    if (waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        system_list_children(&children)) {
        for (size_t index = 0; index < children.count; index++) {
            pid_set_add(&sweep.inherited, children.pids[index]);
        }
    }
    uv_timer_init(uv_default_loop(), &sweep.timer);
    uv_signal_init(uv_default_loop(), &sweep.signal);
    errno = -uv_signal_start(&sweep.signal, on_signal, SIGCHLD);
    return errno == 0;
}

void sweep_spare(pid_t pid)
{
    pid_set_add(&sweep.inherited, pid);
}

void sweep_start(void)
{
    sweep.active = true;
    uv_timer_start(&sweep.timer, look, 1, 0);
}
