#include "runtime/sandbox/launch.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/claims.h"
#include "runtime/sandbox/covers.h"
#include "runtime/sandbox/excess.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_guard.h"
#include "runtime/sandbox/hiding.h"
#include "runtime/sandbox/preparation.h"
#include "runtime/sandbox/quiet.h"
#include "runtime/sandbox/secrets.h"
#include "runtime/sandbox/view.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* How long process 1 has to end its command, which is given a second's grace. */
    PATIENCE_MS = 1500,
    /* How long SIGKILL may take before the server hears that something lingers. */
    LINGER_MS = 1000,
    /* A spare process can be killed while it waits. */
    ATTEMPTS_MAX = 3,
    PREPARATIONS_MAX = 16,
};

static struct {
    TAILQ_HEAD(, launch) list;
    size_t count;
} launches = {.list = TAILQ_HEAD_INITIALIZER(launches.list)};

struct launch *launch_first(void)
{
    return TAILQ_FIRST(&launches.list);
}

size_t launch_count(void)
{
    return launches.count;
}

bool launch_is_first_of_tree(const struct launch *launch)
{
    const struct launch *other = launch_first();
    while (other->state != LAUNCH_RUNNING || other->init->tree != launch->init->tree) {
        other = TAILQ_NEXT(other, link);
    }
    return other == launch;
}

static uint64_t deadline_of(const struct launch *launch)
{
    return launch->request.sent_ms + launch->request.timeout_ms;
}

bool launch_accept(int channel)
{
    struct launch_request request;
    struct descriptors descriptors;
    const ssize_t length = wire_receive(channel, &request, sizeof request, &descriptors);
    if (length != sizeof request || descriptors.count != REQUEST_DESCRIPTOR_COUNT) {
        wire_close_descriptors(&descriptors);
        return false;
    }
    struct launch *const launch = memory_zeroed(sizeof *launch);
    launch->request = request;
    launch->channel = channel;
    launch->socket = descriptors.items[REQUEST_SOCKET];
    launch->mount_rules = descriptors.items[REQUEST_MOUNT_RULES];
    launch->due_ms = deadline_of(launch);
    launch->ending.kind = ENDING_KEEPER_LOST;
    TAILQ_INSERT_TAIL(&launches.list, launch, link);
    launches.count++;
    return true;
}

/* The server ignores a report that comes after process 1's own. */
static void report(const struct launch *launch, enum report_kind kind)
{
    struct report report = {.kind = kind, .ending = launch->ending};
    report.ending.duration_ms = io_now_ms() - launch->request.sent_ms;
    if (launch->socket >= 0) {
        send(launch->socket, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static void detach(struct launch *launch)
{
    if (launch->init != NULL) {
        launch->init->launch = NULL;
        launch->init = NULL;
    }
}

static void drop(struct launch *launch)
{
    detach(launch);
    io_close(&launch->socket);
    io_close(&launch->mount_rules);
    launch->state = LAUNCH_OVER;
    launch->settling = SETTLING_NONE;
    launch->due_ms = UINT64_MAX;
}

static void end(struct launch *launch, enum ending_kind kind, const char *detail)
{
    launch->ending.kind = kind;
    if (detail != NULL) {
        snprintf(launch->ending.detail, sizeof launch->ending.detail, "%s", detail);
    }
    report(launch, REPORT_ENDED);
    drop(launch);
}

bool launches_run_commands(void)
{
    bool running = false;
    struct init *init = NULL;
    for (init = init_first(); init != NULL; init = LIST_NEXT(init, link)) {
        if (init->kind == TASK_COMMAND && init->launch != NULL) {
            init_listen(init);
            running |= init->state != INIT_STATE_FINISHED;
        }
    }
    return running;
}

static bool read_mount_rules(const struct launch *launch)
{
    struct buffer mount_rules = {0};
    if (lseek(launch->mount_rules, 0, SEEK_SET) != 0 ||
        !io_read_all(launch->mount_rules, MOUNT_RULES_BYTES_MAX, &mount_rules)) {
        buffer_free(&mount_rules);
        return sandbox_fail_to("read", "the sandbox's rules");
    }
    preparation_set_rules(&launch->request, mount_rules);
    return true;
}

static void prepare(enum task_kind kind)
{
    secrets_show(sandbox_spec_paths(preparation_spec(kind), MOUNT_RULE_SHOW));
    /* The host may move a secret between the search and its mount. */
    for (int attempt = 0; attempt < PREPARATIONS_MAX; attempt++) {
        if (!preparation_is_fresh(kind)) {
            excess_set_running(launches_run_commands());
            preparation_update(kind, PLAN_FOR_TASK);
        }
        struct mount_tree *const tree = preparation_tree(kind);
        const bool is_ready =
            tree != NULL && hiding_prepare(tree, kind) && (attempt > 0 || !covers_are_worn(tree));
        if (is_ready || tree == NULL || sandbox_failure() != NULL) {
            return;
        }
    }
    sandbox_fail("a secret was moved each time that it was hidden; try again");
}

static bool has_writers(void)
{
    const struct launch *launch = launch_first();
    while (launch != NULL && launch->settling == SETTLING_NONE) {
        launch = TAILQ_NEXT(launch, link);
    }
    return launch != NULL;
}

static void catch_up(void)
{
    for (struct launch *launch = launch_first(); launch != NULL;
         launch = TAILQ_NEXT(launch, link)) {
        if (launch->state == LAUNCH_RUNNING && launch_is_first_of_tree(launch)) {
            /* Its tasks can end while the path cache reports progress. */
            struct mount_tree *const tree = launch->init->tree;
            tree->users++;
            git_needs_catch_up(git_guard_needs(), tree);
            mount_tree_release(tree);
        }
    }
    /* A folder that has become read-only may hold a secret. */
    hiding_mend();
}

static void tell_if_quiet(void)
{
    quiet_set(git_guard_is_quiet() && claims_due_ms() == UINT64_MAX);
}

void launch_start(struct launch *launch)
{
    const enum task_kind kind = launch->request.kind;
    bool has_looked = false;
    sandbox_failure_clear();
    if (read_mount_rules(launch)) {
        has_looked = preparation_guard_git(kind, has_writers());
    }
    if (has_looked && sandbox_failure() == NULL) {
        catch_up();
    }
    if (sandbox_failure() == NULL) {
        prepare(kind);
    }
    /* A long plan attends to cancels and deadlines. */
    if (launch->state != LAUNCH_WAITING) {
        return;
    }
    if (sandbox_failure() == NULL && launch->request.may_write != 0) {
        git_guard_begin_writing();
        launch->settling = SETTLING_LATER;
    }
    struct mount_tree *const tree = sandbox_failure() == NULL ? preparation_tree(kind) : NULL;
    struct init *const init =
        tree != NULL ? init_obtain(tree, kind, preparation_has_host_network(kind)) : NULL;
    if (init == NULL) {
        end(launch, sandbox_failure() != NULL ? ENDING_SANDBOX_FAILED : ENDING_ROOT_REPLACED,
            sandbox_failure());
        return;
    }
    if (init->launch != NULL) {
        drop(init->launch);
    }
    init_listen(init);
    if (kind == TASK_COMMAND && !tree->is_announced) {
        const struct descriptors view = {
            {[VIEW_TOP] = tree->top, [VIEW_NAMESPACE] = tree->namespace}, VIEW_DESCRIPTOR_COUNT};
        tree->is_announced = wire_send(launch->channel, bytes_of_text("."), &view) == 1;
    }
    fcntl(launch->socket, F_SETOWN, init->pid);
    tell_if_quiet();
    init_offer(init, launch->socket, launch->request.sent_ms);
    init->launch = launch;
    launch->init = init;
    launch->attempts++;
    launch->state = LAUNCH_RUNNING;
    /* A file operation runs in process 1 itself, which therefore cannot end it. */
    launch->due_ms = deadline_of(launch) + (kind == TASK_FILE ? 0 : PATIENCE_MS);
}

void launch_cancel(struct launch *launch, bool closed)
{
    if (closed) {
        io_close(&launch->socket);
    }
    if (launch->state == LAUNCH_WAITING) {
        end(launch, ENDING_CANCELLED, NULL);
    } else if (launch->state == LAUNCH_RUNNING) {
        const uint64_t due_ms =
            launch->request.must_finish != 0 ? UINT64_MAX : io_now_ms() + PATIENCE_MS;
        launch->due_ms = due_ms < launch->due_ms ? due_ms : launch->due_ms;
        launch->ending.kind = ENDING_CANCELLED;
        init_listen(launch->init);
        if (closed && launch->init->state == INIT_STATE_SPARE) {
            drop(launch);
        }
    }
    launch->cancelled = true;
}

void launch_kill(struct launch *launch, const struct ending *ending)
{
    if (launch->state != LAUNCH_RUNNING) {
        return;
    }
    init_listen(launch->init);
    if (launch->init->state == INIT_STATE_SPARE) {
        drop(launch);
        return;
    }
    /* One that has ended its command is about to report, and must not be killed before that. */
    if ((launch->init->state != INIT_STATE_FINISHED && !launch->init->is_settling) ||
        io_now_ms() >= launch->due_ms) {
        kill(launch->init->pid, SIGKILL);
        launch->ending = *ending;
        launch->state = LAUNCH_KILLED;
        launch->due_ms = io_now_ms() + LINGER_MS;
    }
}

void launch_enforce(struct launch *launch)
{
    const enum ending_kind kind = launch->cancelled ? ENDING_CANCELLED : ENDING_TIMED_OUT;
    if (launch->state == LAUNCH_WAITING) {
        end(launch, kind, NULL);
    } else if (launch->state == LAUNCH_RUNNING) {
        launch_kill(launch, &(struct ending){.kind = kind});
    } else if (launch->state == LAUNCH_KILLED) {
        report(launch, REPORT_LINGERING);
        launch->state = LAUNCH_LINGERING;
        launch->due_ms = UINT64_MAX;
    }
}

void launch_conclude(struct launch *launch)
{
    const struct init *const init = launch->init;
    hiding_conclude(init);
    const bool unread = init->state == INIT_STATE_OFFERED && launch->state == LAUNCH_RUNNING;
    if (unread && !launch->cancelled && launch->attempts < ATTEMPTS_MAX) {
        detach(launch);
        launch->state = LAUNCH_WAITING;
        return;
    }
    if (init->state == INIT_STATE_WORKING && init->kind == TASK_COMMAND) {
        excess_note_killed_command();
    }
    /* A file operation has no process but this one, so this one's ending is the operation's. */
    if (init->kind == TASK_FILE && launch->ending.kind == ENDING_KEEPER_LOST &&
        WIFSIGNALED(init->status)) {
        launch->ending = (struct ending){.kind = ENDING_SIGNALED, .code = WTERMSIG(init->status)};
    }
    if (init->failure == NULL && init->state == INIT_STATE_WORKING &&
        launch->settling != SETTLING_NONE) {
        detach(launch);
        launch->state = LAUNCH_ENDED;
        launch->due_ms = UINT64_MAX;
        return;
    }
    end(launch, init->failure != NULL ? ENDING_SANDBOX_FAILED : launch->ending.kind, init->failure);
}

static bool awaits_settling(const struct launch *launch)
{
    return launch->state == LAUNCH_ENDED ||
           (launch->state == LAUNCH_RUNNING && launch->init->is_settling);
}

bool launches_need_settling(void)
{
    const struct launch *launch = launch_first();
    while (launch != NULL && !awaits_settling(launch)) {
        launch = TAILQ_NEXT(launch, link);
    }
    return launch != NULL;
}

/* A task that left nothing to settle only says that it is done. What changes after that is the
 * user's doing, so this must be heard before the next look. */
static void hear_if_done(struct launch *launch)
{
    if (!git_guard_is_quiet()) {
        init_listen(launch->init);
    }
    if (launch->init->state == INIT_STATE_SPARE || launch->init->state == INIT_STATE_FINISHED) {
        launch->settling = SETTLING_NONE;
    }
}

static void settle(struct launch *launch, const char *note)
{
    launch->settling = SETTLING_NONE;
    if (launch->state == LAUNCH_ENDED) {
        ending_add_detail(&launch->ending, note);
        end(launch, launch->ending.kind, NULL);
    } else if (launch->init != NULL) {
        hiding_conclude(launch->init);
        init_answer(launch->init, note);
    }
}

static void check_git(bool is_final)
{
    if (git_guard_check(is_final)) {
        preparation_doubt();
        catch_up();
    }
}

void launches_mend_git(void)
{
    bool has_lost = false;
    const struct launch *launch = NULL;
    TAILQ_FOREACH (launch, &launches.list, link) {
        const char *const lost =
            launch->state == LAUNCH_RUNNING && launch->settling != SETTLING_NONE &&
                    launch->init->state == INIT_STATE_WORKING && launch_is_first_of_tree(launch)
                ? mount_tree_find_lost(launch->init->tree, true)
                : NULL;
        /* Any other loss ends the commands, which must not wait for a look. */
        has_lost |= lost != NULL && (strcmp(path_last_name(lost), "config") == 0 ||
                                     strcmp(path_last_name(lost), "config.worktree") == 0);
    }
    if (has_lost) {
        check_git(false);
        sandbox_failure_clear();
    }
}

void launches_settle(void)
{
    bool has_ended = false;
    struct launch *launch = NULL;
    TAILQ_FOREACH (launch, &launches.list, link) {
        if (launch->settling == SETTLING_LATER && launch->state == LAUNCH_RUNNING) {
            hear_if_done(launch);
        }
        launch->settling = awaits_settling(launch) ? SETTLING_NOW : launch->settling;
        has_ended |= launch->settling == SETTLING_NOW;
    }
    if (!has_writers()) {
        git_guard_end_writing();
    }
    if (has_ended || io_now_ms() >= git_guard_due_ms()) {
        check_git(has_ended);
    }
    struct buffer notes = {0};
    if (has_ended) {
        git_guard_take_notes(&notes);
    }
    TAILQ_FOREACH (launch, &launches.list, link) {
        if (launch->settling == SETTLING_NOW) {
            settle(launch, buffer_text(&notes));
        }
    }
    buffer_free(&notes);
    sandbox_failure_clear();
    if (!has_writers()) {
        git_guard_end_writing();
    }
    tell_if_quiet();
}

void launches_sweep(void)
{
    for (struct launch *launch = launch_first(), *next; launch != NULL; launch = next) {
        next = TAILQ_NEXT(launch, link);
        if (launch->state == LAUNCH_OVER) {
            TAILQ_REMOVE(&launches.list, launch, link);
            launches.count--;
            free(launch);
        }
    }
}
