/* The first process of a sandbox, which does a keeper's work for one task. It is a program of its
 * own so that a command's start does not wait for the server's libraries to load. */
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/notes.h"
#include "runtime/sandbox/watch.h"
#include "runtime/supervise/supervise.h"
#include "runtime/system/system.h"
#include "runtime/task/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void send_namespaces(int socket)
{
    static const char *const paths[NAMESPACE_COUNT] = {
        [NAMESPACE_USER] = "/proc/self/ns/user",
        [NAMESPACE_MOUNT] = "/proc/self/ns/mnt",
        [NAMESPACE_NETWORK] = "/proc/self/ns/net",
    };
    struct descriptors namespaces = {.count = NAMESPACE_COUNT};
    for (size_t index = 0; index < NAMESPACE_COUNT; index++) {
        namespaces.items[index] = open(paths[index], O_RDONLY | O_CLOEXEC);
    }
    if (wire_send(socket, bytes_of_text("."), &namespaces) < 0) {
        sandbox_fail_to("hand over", "the sandbox's namespaces");
    }
    wire_close_descriptors(&namespaces);
}

static void finish_sandbox(void)
{
    /* Only that process inherits every orphan, and takes the rest with it when it dies. */
    if (getpid() != 1) {
        sandbox_fail("bubblewrap made no PID namespace; install your system's current package");
    }
    notes_load();
    landlock_close_host_sockets();
    /* The one that was inherited is on the host's mount, where its owner could change its mode. */
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0) {
        sandbox_fail_to("open", "/dev/null");
    }
    io_close(&null);
}

static void remark_if_hidden(const struct task *task, struct ending *ending)
{
    char *const spelled = text_format("%s/%s", task->root.path, task->arguments[0]);
    char *const real = realpath(spelled, NULL);
    for (const char *path = NULL; (path = notes_next(NOTE_MASKED, path)) != NULL;) {
        if (path_beneath(path, real != NULL ? real : spelled) != NULL) {
            snprintf(ending->detail, sizeof ending->detail,
                     "The sandbox's policy hides %s: it looks empty, and cannot be changed.", path);
        }
    }
    free(real);
    free(spelled);
}

static void run(struct received_task *received, struct ending *ending)
{
    finish_sandbox();
    supervise_report(REPORT_ENTERED, ending);
    /* The host may have replaced a protected path while the sandbox was being built. */
    if (received->task.options.kind != TASK_PROBE && watch_finds_breach()) {
        ending->kind = ENDING_CANCELLED;
    } else if (received->task.options.kind != TASK_PROBE) {
        supervise_task(received, watch_finds_breach, ending);
    }
    if (received->task.options.kind == TASK_FILE && ending->kind == ENDING_EXITED) {
        remark_if_hidden(&received->task, ending);
    }
    watch_finish(ending);
}

int main(void)
{
    struct received_task received;
    struct ending ending = {0};
    /* In place of bubblewrap's SIGKILL, which would leave no time to tidy up. */
    if (!system_hide_process() || !system_signal_when_orphaned(SIGCONT) ||
        !wire_receive_task(KEEPER_SOCKET, &received)) {
        sandbox_fail_to("take over", "the task");
    }
    tree_prepare_signals();
    /* A probe's standard input, if it has one, is a socket that waits for a new space. */
    if (received.task.options.kind == TASK_PROBE && received.descriptors.count > 2) {
        send_namespaces(received.descriptors.items[2]);
    } else {
        run(&received, &ending);
    }
    supervise_report(REPORT_ENDED, &ending);
    _exit(EXIT_SUCCESS);
}
