#include "runtime/supervise/supervise.h"

#include "runtime/base/io.h"
#include "runtime/supervise/main_process.h"
#include "runtime/supervise/meter.h"
#include "runtime/task/wire.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* How long SIGKILL may take before the server hears that something lingers. */
enum { LINGER_MS = 1000 };

enum { USAGE_INTERVAL_MS = 400 };

void supervise_report(enum report_kind kind, const struct ending *ending)
{
    const struct report report = {.kind = kind, .ending = *ending};
    if (!io_write_all(KEEPER_SOCKET, &report, sizeof report)) {
        shutdown(KEEPER_SOCKET, SHUT_RDWR);
    }
}

/* The usage that the server was last told, and when it may be told again. */
struct usage_feed {
    struct task_usage told;
    uint64_t due_ms;
};

/* A server that is suspended reads nothing, and must not hold up the watch over the limits. */
static void feed_usage(struct usage_feed *feed, const struct meter *meter)
{
    const struct task_usage usage = {
        .cpu_ms = meter->usage.cpu_ms, .peak_memory_bytes = meter->memory_bytes, .measured = true};
    if (meter->sampled_ms >= feed->due_ms &&
        (usage.cpu_ms != feed->told.cpu_ms ||
         usage.peak_memory_bytes != feed->told.peak_memory_bytes) &&
        poll(&(struct pollfd){.fd = KEEPER_SOCKET, .events = POLLOUT}, 1, 0) > 0) {
        supervise_report(REPORT_USAGE, &(struct ending){.usage = usage});
        *feed = (struct usage_feed){usage, meter->sampled_ms + USAGE_INTERVAL_MS};
    }
}

/* Returns when the main process has ended, or when there is a reason to end it. */
static void supervise(struct tree *tree, struct meter *meter, uint64_t deadline, bool reports,
                      struct ending *ending)
{
    struct usage_feed feed = {.due_ms = reports ? 0 : UINT64_MAX};
    while (true) {
        const bool cancelled = tree_wait(KEEPER_SOCKET, MIN(meter->due_ms, deadline));
        tree_reap(tree);
        if (tree->main_ended) {
            const bool exited = WIFEXITED(tree->main_status);
            ending->kind = exited ? ENDING_EXITED : ENDING_SIGNALED;
            ending->code = exited ? WEXITSTATUS(tree->main_status) : WTERMSIG(tree->main_status);
            return;
        }
        /* Whatever arrives now is a cancel or the server's end. The main loop then reads it. */
        if (cancelled || io_now_ms() >= deadline) {
            ending->kind = cancelled ? ENDING_CANCELLED : ENDING_TIMED_OUT;
            return;
        }
        if (!meter_check(meter, tree)) {
            ending->kind = ENDING_SIGNALED;
            ending->code = SIGKILL;
            return;
        }
        feed_usage(&feed, meter);
    }
}

/* A program that fails often does not wait for its helpers, as git does not for a remote's. They
 * end by themselves once their pipes close, and were not left behind. */
static void await_helpers(struct tree *tree)
{
    enum { HELPERS_MS = 250 };
    const uint64_t deadline = io_now_ms() + HELPERS_MS;
    while (!tree->empty && io_now_ms() < deadline && !tree_wait(KEEPER_SOCKET, deadline)) {
        tree_reap(tree);
    }
}

static void kill_rest(struct tree *tree, const struct ending *ending)
{
    if (!tree_kill(tree, io_now_ms() + LINGER_MS)) {
        supervise_report(REPORT_LINGERING, ending);
        tree_kill(tree, UINT64_MAX);
    }
}

/* Takes the cgroup's descriptors, if there are any, off the end of the message's, and closes them.
 */
static pid_t start_main_process(struct received_task *received, struct ending *ending)
{
    struct task task = received->task;
    struct descriptors *const sent = &received->descriptors;
    const size_t end = sent->count;
    if ((task.options.limits.flags & LIMITS_IN_CGROUP) != 0) {
        sent->count -= CGROUP_DESCRIPTOR_COUNT;
        task.cgroup = &sent->items[sent->count];
    }
    const pid_t pid = main_process_start(&task, sent, ending);
    for (size_t index = sent->count; index < end; index++) {
        io_close(&sent->items[index]);
    }
    return pid;
}

void supervise_task(struct received_task *received, struct ending *ending)
{
    const uint64_t deadline = io_now_ms() + received->task.options.timeout_ms;
    struct meter meter = meter_start(&received->task.options);
    struct tree tree = {.main = start_main_process(received, ending)};
    /* Only the peer of a task with an input waits for an end of stream. Otherwise the pipes stay
     * open until the report, so that the server wakes once for both. */
    if (received->descriptors.count > 2) {
        wire_close_descriptors(&received->descriptors);
    }
    if (tree.main > 0) {
        if (received->task_message.report_start) {
            supervise_report(REPORT_STARTED, ending);
        }
        supervise(&tree, &meter, deadline, received->task_message.report_start, ending);
        tree_set_wakers(&tree);
        if (ending->kind == ENDING_EXITED && ending->code != 0) {
            await_helpers(&tree);
        }
        /* A tree that is past a limit would go on growing during its grace. */
        if (meter.usage.exceeded == EXCEEDED_NONE) {
            tree_terminate(&tree);
        }
        kill_rest(&tree, ending);
        ending->usage = meter_finish(&meter, &tree);
        ending->descendants_killed = tree_finish(&tree);
    }
}
