#include "runtime/sandbox/launcher_loop.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/breach.h"
#include "runtime/sandbox/claims.h"
#include "runtime/sandbox/excess.h"
#include "runtime/sandbox/git_guard.h"
#include "runtime/sandbox/hiding.h"
#include "runtime/sandbox/launch.h"
#include "runtime/sandbox/path_cache.h"
#include "runtime/sandbox/preparation.h"
#include "runtime/task/wire.h"

#include <poll.h>
#include <signal.h>

enum {
    /* How often protected paths are checked where the kernel does not announce their changes. */
    POLL_MS = 100,
    POLL_REST_FACTOR = 4,
    /* How often a plan that reads the disk is interrupted for the running tasks. */
    ATTEND_MS = 10,
    /* After this long without a task, the next command's sandbox is made ahead. Making it sooner
     * would slow the running command down, unless commands come more often than that anyway. */
    QUIET_MS = 5,
};

enum { ENTRY_SERVER, ENTRY_CHANNEL, ENTRY_CHANGES, ENTRY_CLAIMS, ENTRY_LAUNCHES };

/* Each launch has these. */
enum { ENTRY_SOCKET, ENTRY_WRITES, ENTRY_CONTROL, ENTRIES_PER_LAUNCH };

static struct {
    int channel;
    bool closing;
    bool planning;      /* The path cache is in use further up the stack. */
    bool mending;       /* A lost mount may be about to come back. */
    bool has_unplanned; /* A command has run since the last plan. */
    uint64_t replacements;
    uint64_t poll_due_ms;
    uint64_t ahead_due_ms;
    uint64_t attended_ms;
    uint64_t command_ended_ms;
} loop = {.poll_due_ms = UINT64_MAX, .ahead_due_ms = UINT64_MAX};

static uint64_t earlier(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static void end_breached_tasks(void)
{
    hiding_mend();
    if (!loop.planning) {
        loop.planning = loop.mending = true;
        launches_mend_git();
        loop.planning = loop.mending = false;
    }
    for (struct launch *launch = launch_first(); !loop.mending && launch != NULL;
         launch = TAILQ_NEXT(launch, link)) {
        if (launch->state != LAUNCH_RUNNING || !launch_is_first_of_tree(launch)) {
            continue;
        }
        struct mount_tree *const tree = launch->init->tree;
        struct ending ending = {.kind = ENDING_CANCELLED};
        if (!loop.planning) {
            breach_watch(tree);
        }
        const bool breached = breach_find(tree, &ending);
        for (struct launch *each = launch; breached && each != NULL;
             each = TAILQ_NEXT(each, link)) {
            if (each->state == LAUNCH_RUNNING && each->init->tree == tree) {
                launch_kill(each, &ending);
            }
        }
    }
}

static bool any_is_running(void)
{
    const struct launch *launch = launch_first();
    while (launch != NULL && launch->state != LAUNCH_RUNNING) {
        launch = TAILQ_NEXT(launch, link);
    }
    return launch != NULL;
}

static void watch_protected_paths(bool announced)
{
    const uint64_t began_ms = io_now_ms();
    if (announced || io_now_ms() >= loop.poll_due_ms) {
        path_cache_refresh();
        loop.poll_due_ms = UINT64_MAX;
    }
    if (path_cache_state().replacements != loop.replacements) {
        loop.replacements = path_cache_state().replacements;
        end_breached_tasks();
    }
    loop.planning = true;
    hiding_keep_up();
    loop.planning = false;
    if (path_cache_state().replacements != loop.replacements) {
        loop.poll_due_ms = 0;
    } else if (!any_is_running()) {
        loop.poll_due_ms = UINT64_MAX;
    } else if (path_cache_state().is_polled) {
        /* Searching a large tree must not take most of a processor. */
        const uint64_t rest_ms = POLL_MS + POLL_REST_FACTOR * (io_now_ms() - began_ms);
        loop.poll_due_ms = earlier(loop.poll_due_ms, io_now_ms() + rest_ms);
    }
}

static void begin_closing(void)
{
    loop.closing = true;
    for (struct launch *launch = launch_first(); launch != NULL;
         launch = TAILQ_NEXT(launch, link)) {
        launch_cancel(launch, false);
    }
}

static void reap(void)
{
    for (struct init *init = NULL; (init = init_reap()) != NULL; init_free(init)) {
        if (init->launch != NULL) {
            launch_conclude(init->launch);
            loop.has_unplanned |= init->kind == TASK_COMMAND;
            loop.command_ended_ms =
                init->kind == TASK_COMMAND ? io_now_ms() : loop.command_ended_ms;
            loop.ahead_due_ms = io_now_ms() + QUIET_MS;
        }
    }
}

/* A command's writes are heard once its process 1 has sent the descriptor for that. */
static int source_of_writes(const struct launch *launch)
{
    const struct init *const init = launch->init;
    return init == NULL ? -1 : init->awaits_listener ? init->control : init->listener;
}

static void take_write(struct init *init, short events)
{
    if (init->awaits_listener) {
        init_listen(init);
    } else if ((events & POLLIN) != 0) {
        hiding_take_write(init);
    } else {
        io_close(&init->listener);
    }
}

/* The socket on which a task's process 1 will ask for settling, or -1. */
static int control_of(const struct launch *launch)
{
    return launch->state == LAUNCH_RUNNING && launch->settling == SETTLING_LATER &&
                   !launch->init->has_hung_up
               ? launch->init->control
               : -1;
}

/* Sleeps until something happens or `until_ms` comes, and deals with all but waiting tasks. */
static void attend(uint64_t until_ms)
{
    static struct pollfd entries[ENTRY_LAUNCHES + ENTRIES_PER_LAUNCH * LAUNCHES_MAX];
    const bool accepting = !loop.closing && launch_count() < LAUNCHES_MAX;
    const bool watching = !loop.planning && any_is_running();
    entries[ENTRY_SERVER] = (struct pollfd){loop.closing ? -1 : KEEPER_SOCKET, POLLIN, 0};
    entries[ENTRY_CHANNEL] = (struct pollfd){accepting ? loop.channel : -1, POLLIN, 0};
    entries[ENTRY_CHANGES] = (struct pollfd){watching ? path_cache_descriptor() : -1, POLLIN, 0};
    entries[ENTRY_CLAIMS] = (struct pollfd){watching ? claims_descriptor() : -1, POLLIN, 0};
    nfds_t count = ENTRY_LAUNCHES;
    struct launch *launch = NULL;
    for (launch = launch_first(); launch != NULL; launch = TAILQ_NEXT(launch, link)) {
        entries[count++] = (struct pollfd){launch->socket, launch->cancelled ? 0 : POLLRDHUP, 0};
        entries[count++] = (struct pollfd){source_of_writes(launch), POLLIN, 0};
        entries[count++] = (struct pollfd){control_of(launch), POLLIN, 0};
        until_ms = earlier(until_ms, launch->due_ms);
    }
    const uint64_t now = io_now_ms();
    const uint64_t wait_ms = until_ms > now ? until_ms - now : 0;
    const struct timespec wait = {(time_t)(wait_ms / 1000), (long)(wait_ms % 1000) * 1000000};
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGCHLD);
    sigdelset(&mask, SIGCONT);
    ppoll(entries, count, until_ms == UINT64_MAX ? NULL : &wait, &mask);

    const struct pollfd *entry = &entries[ENTRY_LAUNCHES];
    for (launch = launch_first(); launch != NULL;
         launch = TAILQ_NEXT(launch, link), entry += ENTRIES_PER_LAUNCH) {
        if (entry[ENTRY_WRITES].revents != 0) {
            take_write(launch->init, entry[ENTRY_WRITES].revents);
        }
        if (entry[ENTRY_CONTROL].revents != 0) {
            init_listen(launch->init);
        }
        if (entry[ENTRY_SOCKET].revents != 0) {
            launch_cancel(launch, (entry[ENTRY_SOCKET].revents & ~POLLRDHUP) != 0);
        }
    }
    reap();
    for (launch = launch_first(); launch != NULL; launch = TAILQ_NEXT(launch, link)) {
        if (io_now_ms() >= launch->due_ms) {
            launch_enforce(launch);
        }
    }
    if (entries[ENTRY_SERVER].revents != 0 ||
        (entries[ENTRY_CHANNEL].revents != 0 && !launch_accept(loop.channel))) {
        begin_closing();
    }
    loop.attended_ms = io_now_ms();
    if (loop.planning) {
        end_breached_tasks();
        loop.attended_ms = io_now_ms();
    } else {
        watch_protected_paths(entries[ENTRY_CHANGES].revents != 0);
    }
}

static void on_progress(void)
{
    if (loop.planning && io_now_ms() >= loop.attended_ms + ATTEND_MS) {
        attend(0);
    }
}

static void make_spare(void)
{
    struct mount_tree *const tree = preparation_tree(TASK_COMMAND);
    if (tree != NULL && !loop.closing) {
        init_obtain(tree, TASK_COMMAND, preparation_has_host_network(TASK_COMMAND));
    }
}

/* Planning soon after a command also shows which files it made, as excess.h needs. */
static void plan_after_commands(void)
{
    if (loop.has_unplanned && preparation_tree(TASK_COMMAND) != NULL &&
        !preparation_is_fresh(TASK_COMMAND)) {
        excess_set_running(launches_run_commands());
        loop.planning = true;
        preparation_update(TASK_COMMAND, PLAN_AHEAD);
        loop.planning = false;
    }
    loop.has_unplanned = false;
}

static void dismiss_spares(void)
{
    init_dismiss_spares(TASK_COMMAND, loop.closing ? NULL : preparation_tree(TASK_COMMAND));
    init_dismiss_spares(TASK_FILE, loop.closing ? NULL : preparation_tree(TASK_FILE));
}

static void work_ahead(void)
{
    loop.ahead_due_ms = UINT64_MAX;
    if (!path_cache_state().is_polled) {
        plan_after_commands();
    }
    make_spare();
    dismiss_spares();
    /* The plan may have taken in the announcement of a replacement. */
    watch_protected_paths(false);
}

static void start(struct launch *launch)
{
    const bool is_command = launch->request.kind == TASK_COMMAND;
    const bool in_a_hurry = io_now_ms() < loop.command_ended_ms + QUIET_MS || launch_count() > 1;
    loop.planning = true;
    launch_start(launch);
    loop.planning = false;
    loop.ahead_due_ms = io_now_ms() + QUIET_MS;
    if (is_command && in_a_hurry) {
        make_spare();
        dismiss_spares();
    }
    watch_protected_paths(false);
}

static void settle(void)
{
    loop.planning = true;
    launches_settle();
    loop.planning = false;
    /* The look may have taken in the announcement of a replacement. */
    watch_protected_paths(false);
}

static struct launch *find_waiting(void)
{
    struct launch *launch = launch_first();
    while (launch != NULL && launch->state != LAUNCH_WAITING) {
        launch = TAILQ_NEXT(launch, link);
    }
    return launch;
}

static void on_child(int signal)
{
    (void)signal;
}

void launcher_loop_run(int channel)
{
    /* Unlike a keeper, it hears of a child that stops. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    loop.channel = channel;
    path_cache_set_progress(on_progress);
    while (!loop.closing || init_first() != NULL || launches_need_settling()) {
        const uint64_t due_ms = earlier(earlier(loop.poll_due_ms, loop.ahead_due_ms),
                                        earlier(hiding_due_ms(), git_guard_due_ms()));
        attend(find_waiting() != NULL || launches_need_settling() ? 0 : due_ms);
        settle();
        struct launch *const waiting = find_waiting();
        if (waiting != NULL) {
            start(waiting);
            settle();
        } else if (loop.closing) {
            loop.ahead_due_ms = UINT64_MAX;
            dismiss_spares();
        } else if (io_now_ms() >= loop.ahead_due_ms) {
            work_ahead();
        }
        launches_sweep();
    }
    git_guard_close();
    plan_after_commands();
}
