#include "runtime/sandbox/delegate.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/bubblewrap.h"
#include "runtime/sandbox/filter.h"
#include "runtime/supervise/supervise.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the inner keeper has to end its tree, which is given a second's grace. */
enum { PATIENCE_MS = 1500, EXIT_MS = 200, LOOK_MS = 100 };

enum outcome { OUTCOME_NEVER_STARTED, OUTCOME_LOST, OUTCOME_STUCK, OUTCOME_ENDED };

/* If this fails, the other side reads the socket as closed, and exits. */
static void pass_task(int socket, const struct received_task *received)
{
    struct task task = received->task;
    task.sandbox_spec = NULL;
    struct buffer task_message = {0};
    wire_append_run(&task_message, &task, received->task_message.report_start);
    const ssize_t sent = wire_send(socket, buffer_bytes(&task_message), &received->descriptors);
    if (sent <= 0 ||
        !io_write_all(socket, task_message.data + sent, task_message.length - (size_t)sent)) {
        shutdown(socket, SHUT_WR);
    }
    buffer_free(&task_message);
}

static enum outcome follow(int socket, struct tree *tree, uint64_t deadline, struct ending *ending)
{
    struct pollfd entries[] = {{socket, POLLIN, 0}, {KEEPER_SOCKET, POLLIN, 0}};
    enum outcome if_closed = OUTCOME_NEVER_STARTED;
    ending->kind = ENDING_TIMED_OUT;
    for (uint64_t now = io_now_ms(); now < deadline; now = io_now_ms()) {
        const bool starting = if_closed == OUTCOME_NEVER_STARTED;
        const int most = starting ? LOOK_MS : INT_MAX;
        const int wait = deadline - now < (uint64_t)most ? (int)(deadline - now) : most;
        struct report report;
        if (poll(entries, COUNT_OF(entries), wait) <= 0) {
            /* bubblewrap can fail and leave a child that holds the socket and waits for ever. */
            if (starting && tree->main_ended) {
                return if_closed;
            }
            tree_reap(tree);
            continue;
        }
        if (entries[0].revents == 0) {
            /* A cancel or the server's end, which the keeper's main loop will read. */
            shutdown(socket, SHUT_WR);
            entries[1].fd = -1;
            ending->kind = ENDING_CANCELLED;
            deadline = io_now_ms() + PATIENCE_MS;
        } else if (!io_read_exactly(socket, &report, sizeof report) ||
                   !wire_report_is_valid(&report)) {
            return if_closed;
        } else if (report.kind == REPORT_ENTERED) {
            if_closed = OUTCOME_LOST;
        } else if (report.kind == REPORT_STARTED) {
            supervise_report(REPORT_STARTED, &report.ending);
        } else {
            *ending = report.ending;
            return report.kind == REPORT_ENDED ? OUTCOME_ENDED : OUTCOME_STUCK;
        }
    }
    return OUTCOME_STUCK;
}

static void explain(int errors, const struct tree *tree, struct ending *ending)
{
    const int status = tree->main_status;
    const bool replaced = WIFEXITED(status) && WEXITSTATUS(status) == BUBBLEWRAP_ROOT_REPLACED;
    *ending = (struct ending){.kind = replaced ? ENDING_ROOT_REPLACED : ENDING_SANDBOX_FAILED};
    ssize_t length = read(errors, ending->detail, sizeof ending->detail - 1);
    while (length > 0 && ending->detail[length - 1] == '\n') {
        ending->detail[--length] = '\0';
    }
    if (length <= 0 && !replaced) {
        snprintf(ending->detail, sizeof ending->detail, "bwrap: it ended at once, with %s %d",
                 WIFEXITED(status) ? "status" : "signal",
                 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    }
}

static void wait_for_exit(struct tree *tree)
{
    const uint64_t limit = io_now_ms() + EXIT_MS;
    for (tree_reap(tree); !tree->empty && io_now_ms() < limit; tree_reap(tree)) {
        tree_wait(-1, limit);
    }
}

void delegate_run(struct received_task *received, struct tree *tree, struct ending *ending)
{
    const uint64_t deadline = io_now_ms() + received->task.options.timeout_ms + PATIENCE_MS;
    int sockets[2] = {-1, -1};
    int errors[2] = {-1, -1};
    filter_program(); /* Here, so that every later child has it. */
    const bool ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                       pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0;
    /* A whole child, so that a hung disk holds it rather than the keeper while it plans. */
    tree->main = ready ? fork() : -1;
    if (tree->main == 0) {
        bubblewrap_become(&received->task, sockets[1], errors[1]);
    }
    io_close(&sockets[1]);
    io_close(&errors[1]);
    if (tree->main < 0) {
        *ending =
            (struct ending){.kind = ENDING_LAUNCH_FAILED, .stage = LAUNCH_FORK, .code = errno};
    } else {
        pass_task(sockets[0], received);
        wire_close_descriptors(&received->descriptors);
        const enum outcome outcome = follow(sockets[0], tree, deadline, ending);
        if (outcome == OUTCOME_NEVER_STARTED) {
            wait_for_exit(tree);
            explain(errors[0], tree, ending);
        } else if (outcome == OUTCOME_LOST) {
            ending->kind = ENDING_KEEPER_LOST;
        }
        if (outcome != OUTCOME_ENDED) {
            supervise_kill_rest(tree, ending);
        }
    }
    io_close(&sockets[0]);
    io_close(&errors[0]);
}

void delegate_finish(struct tree *tree)
{
    wait_for_exit(tree);
    tree_kill(tree, UINT64_MAX);
    tree_finish(tree);
}
