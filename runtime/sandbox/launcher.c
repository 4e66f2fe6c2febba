#include "runtime/sandbox/launcher.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/bubblewrap.h"
#include "runtime/sandbox/claims.h"
#include "runtime/sandbox/etc_secrets.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/filter.h"
#include "runtime/sandbox/hiding.h"
#include "runtime/sandbox/init_table.h"
#include "runtime/sandbox/launcher_loop.h"
#include "runtime/sandbox/path_cache.h"
#include "runtime/sandbox/preparation.h"
#include "runtime/supervise/supervise.h"
#include "runtime/system/system.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

static bool obtain_namespaces(const struct task *task, int channel, struct descriptors *namespaces)
{
    char mark = 0;
    if (wire_receive(channel, &mark, 1, namespaces) != 1) {
        return sandbox_fail_to("receive", "the sandbox's namespaces");
    }
    const bool is_new = namespaces->count == 0;
    struct bubblewrap bubblewrap;
    if (is_new && !bubblewrap_start(task->arguments[LAUNCHER_BUBBLEWRAP], &bubblewrap)) {
        return false;
    }
    const char *const home = task->arguments[LAUNCHER_HOME];
    if (home[0] != '\0') {
        io_make_folders(home, 0700);
    }
    filter_prepare();
    etc_secrets();
    if (is_new && bubblewrap_finish(&bubblewrap, namespaces) &&
        wire_send(channel, bytes_of_text("."), namespaces) != 1) {
        sandbox_fail_to("hand over", "the sandbox's namespaces");
    }
    return sandbox_failure() == NULL;
}

/* Joining the user namespace gives every capability in it, and so over this user's own files. The
 * launcher stays on the host's network, which a command may be given and could not rejoin. */
static bool join(const struct descriptors *namespaces)
{
    return (setns(namespaces->items[NAMESPACE_USER], CLONE_NEWUSER) == 0 &&
            setns(namespaces->items[NAMESPACE_MOUNT], CLONE_NEWNS) == 0 && system_hide_process() &&
            system_signal_when_orphaned(SIGCONT)) ||
           sandbox_fail_to("join", "the sandbox's namespaces");
}

/* Starts a process 1 that has no workspace and gets no task, to learn whether one can be. */
static bool try_sandbox(void)
{
    struct mount_tree *const tree = preparation_build_trial();
    struct init *const init = tree != NULL ? init_obtain(tree, TASK_COMMAND, false) : NULL;
    mount_tree_release(tree);
    if (init == NULL) {
        return false;
    }
    init_dismiss_spares(TASK_COMMAND, NULL);
    /* It closes its end when it exits, and the cancel of a launcher is a byte. */
    struct pollfd entries[] = {{init->control, 0, 0}, {KEEPER_SOCKET, POLLIN, 0}};
    poll(entries, COUNT_OF(entries), -1);
    init_listen(init);
    return init->failure == NULL || sandbox_fail("%s", init->failure);
}

/* The last close of an inotify descriptor waits about 15 ms for the kernel, and the server waits
 * for this process. A descriptor in a socket that only its own queue holds is closed in the
 * background, by the kernel's collector of such sockets. */
static void close_in_background(int descriptor)
{
    int sockets[2];
    if (descriptor >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0) {
        const struct descriptors held = {{descriptor, sockets[1]}, 2};
        wire_send(sockets[0], bytes_of_text("."), &held);
        io_close(&descriptor);
        io_close(&sockets[1]);
        io_close(&sockets[0]);
    }
}

void launcher_run(struct received_task *received, struct ending *ending)
{
    const struct task *const task = &received->task;
    struct descriptors *const streams = &received->descriptors;
    struct descriptors namespaces = {0};
    int channel = streams->items[--streams->count];
    wire_close_descriptors(streams);
    if (obtain_namespaces(task, channel, &namespaces) && join(&namespaces)) {
        path_cache_open();
        preparation_open(task->root.path, namespaces.items[NAMESPACE_MOUNT]);
        hiding_open(task->root.path, task->arguments[LAUNCHER_HOME]);
        if (init_table_open(namespaces.items[NAMESPACE_NETWORK]) && try_sandbox()) {
            supervise_report(REPORT_STARTED, ending);
            launcher_loop_run(channel);
            close_in_background(path_cache_descriptor());
            close_in_background(claims_descriptor());
            ending->kind = ENDING_CANCELLED;
            return;
        }
    }
    struct tree rest = {0};
    tree_reap(&rest);
    tree_kill(&rest, UINT64_MAX);
    tree_finish(&rest);
    ending->kind = ENDING_SANDBOX_FAILED;
    snprintf(ending->detail, sizeof ending->detail, "%s", sandbox_failure());
}
