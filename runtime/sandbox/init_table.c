#include "runtime/sandbox/init_table.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/excess.h"
#include "runtime/sandbox/failure.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    LIST_HEAD(, init) inits;
    struct init_setup setup; /* What all of them share. */
} table;

static bool empty_bounding_set(void)
{
    bool dropped = true;
    for (unsigned long each = 0; dropped && prctl(PR_CAPBSET_READ, each, 0UL, 0UL, 0UL) >= 0;
         each++) {
        dropped = prctl(PR_CAPBSET_DROP, each, 0UL, 0UL, 0UL) == 0;
    }
    return dropped;
}

bool init_table_open(int network)
{
    struct init_setup *const setup = &table.setup;
    setup->network = network;
    setup->clock = excess_open();
    if (setup->clock < 0 || !empty_bounding_set() ||
        getrlimit(RLIMIT_NOFILE, &setup->open_files) != 0) {
        return sandbox_fail_to("prepare", "the sandbox");
    }
    /* The launcher holds two descriptors for each task. */
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){setup->open_files.rlim_max, setup->open_files.rlim_max});
    return true;
}

int init_table_network(void)
{
    return table.setup.network;
}

struct init *init_first(void)
{
    return LIST_FIRST(&table.inits);
}

static struct init *start(struct mount_tree *tree, enum task_kind kind, bool has_host_network)
{
    int sockets[2] = {-1, -1};
    struct clone_args arguments = {
        .flags = CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
        .exit_signal = SIGCHLD,
    };
    const pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0
                          ? (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments)
                          : -1;
    if (pid == 0) {
        struct init_setup setup = table.setup;
        setup.tree = tree;
        setup.kind = kind;
        setup.network = has_host_network ? -1 : setup.network;
        setup.control = sockets[1];
        init_run(&setup);
    }
    io_close(&sockets[1]);
    if (pid < 0) {
        sandbox_fail_to("start", "a process in new namespaces");
        io_close(&sockets[0]);
        return NULL;
    }
    fcntl(sockets[0], F_SETFL, O_NONBLOCK);
    struct init *const init = memory_allocate(sizeof *init);
    *init = (struct init){.pid = pid,
                          .control = sockets[0],
                          .awaits_listener = kind == TASK_COMMAND,
                          .listener = -1,
                          .kind = kind,
                          .has_host_network = has_host_network,
                          .tree = tree};
    tree->users++;
    LIST_INSERT_HEAD(&table.inits, init, link);
    return init;
}

int init_start_program(const struct mount_tree *tree, const struct init_program *program)
{
    int process = -1;
    struct clone_args arguments = {
        .flags = CLONE_NEWPID | CLONE_NEWIPC | CLONE_PIDFD,
        .pidfd = (uintptr_t)&process,
        .exit_signal = SIGCHLD,
    };
    if (syscall(SYS_clone3, &arguments, sizeof arguments) == 0) {
        struct init_setup setup = table.setup;
        setup.tree = tree;
        init_run_program(&setup, program);
    }
    return process;
}

void init_end_program(int *process)
{
    syscall(SYS_pidfd_send_signal, *process, SIGKILL, NULL, 0U);
    io_close(process);
}

struct init *init_obtain(struct mount_tree *tree, enum task_kind kind, bool has_host_network)
{
    struct init *init = NULL;
    LIST_FOREACH(init, &table.inits, link)
    {
        if (init->tree == tree && init->kind == TASK_FILE) {
            init_listen(init);
        }
        if (init->tree == tree && init->state == INIT_STATE_SPARE && init->kind == kind &&
            init->has_host_network == has_host_network) {
            return init;
        }
    }
    return start(tree, kind, has_host_network);
}

void init_offer(struct init *init, int socket, uint64_t sent_ms)
{
    const struct descriptors offered = {{socket}, 1};
    init->state = INIT_STATE_OFFERED;
    if (wire_send(init->control, (struct bytes){(char *)&sent_ms, sizeof sent_ms}, &offered) < 0) {
        kill(init->pid, SIGKILL);
    }
}

void init_listen(struct init *init)
{
    char message[ENDING_DETAIL_BYTES + 1];
    ssize_t length = 0;
    /* If it has died with a message unread, the first call gives ECONNRESET. */
    for (int errors = 0; init->control >= 0 && errors < 2;) {
        struct descriptors received;
        length = wire_receive(init->control, message, sizeof message - 1, &received);
        init->awaits_listener &= length < 0 && errno == EAGAIN;
        errors += length > 0 ? 0 : length < 0 && errno != EAGAIN ? 1 : 2;
        if (length > 0 && message[0] == INIT_FAILED && init->failure == NULL) {
            init->failure = text_format("%.*s", (int)length - 1, message + 1);
        } else if (length > 0 && message[0] == INIT_CONFINED && received.count == 1) {
            init->listener = received.items[0];
        } else if (length > 0 && message[0] == INIT_TAKEN) {
            init->state = INIT_STATE_WORKING;
        } else if (length > 0 && message[0] == INIT_SETTLING) {
            init->is_settling = true;
        } else if (length == 0) {
            init->has_hung_up = true;
        } else if (length > 0 && message[0] == INIT_DONE) {
            init->state = init->kind == TASK_FILE ? INIT_STATE_SPARE : INIT_STATE_FINISHED;
        }
    }
}

void init_answer(struct init *init, const char *note)
{
    init->is_settling = false;
    init->state = init->kind == TASK_COMMAND ? INIT_STATE_FINISHED : init->state;
    if (wire_send(init->control, (struct bytes){note, strlen(note) + 1}, NULL) < 0) {
        kill(init->pid, SIGKILL);
    }
}

void init_dismiss_spares(enum task_kind kind, const struct mount_tree *tree)
{
    struct init *init = NULL;
    LIST_FOREACH(init, &table.inits, link)
    {
        if (init->kind != kind || init->state != INIT_STATE_SPARE) {
            continue;
        }
        if (init->tree == tree) {
            tree = NULL;
        } else {
            init->state = INIT_STATE_FINISHED;
            shutdown(init->control, SHUT_WR);
        }
    }
}

struct init *init_reap(void)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        struct init *init = init_first();
        while (init != NULL && init->pid != pid) {
            init = LIST_NEXT(init, link);
        }
        if (WIFSTOPPED(status)) {
            kill(pid, SIGKILL);
        } else if (init != NULL) {
            init->status = status;
            init_listen(init);
            return init;
        }
    }
    return NULL;
}

void init_free(struct init *init)
{
    LIST_REMOVE(init, link);
    io_close(&init->control);
    io_close(&init->listener);
    mount_tree_release(init->tree);
    free(init->failure);
    free(init);
}
