#include "runtime/sandbox/broker.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/launch.h"
#include "runtime/sandbox/socket.h"
#include "runtime/sandbox/view.h"
#include "runtime/system/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

/* The running kernel may know more than the headers that this was built with. */
enum { OPEN_BOUND_FILE = SIOCPROTOPRIVATE, PIDFD_OF_THREAD = O_EXCL };

/* How long the launcher may wait for a server whose queue of connections is full. */
enum { CONNECT_MICROSECONDS = 20 * 1000 };

/* The table of the sockets in the command's network, or -1. */
static int socket_table(const struct init *init)
{
    static int host = -1;
    static int own = -1;
    if (init->has_host_network && host < 0) {
        host = system_open_socket_table();
    } else if (!init->has_host_network && own < 0) {
        const struct descriptors namespaces = {
            {[NAMESPACE_USER] = -1, [NAMESPACE_NETWORK] = init_table_network()}, NAMESPACE_COUNT};
        own = socket_make_in(&namespaces, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    }
    return init->has_host_network ? host : own;
}

static int copy_descriptor(pid_t thread, int number)
{
    int handle = (int)syscall(SYS_pidfd_open, thread, (unsigned)PIDFD_OF_THREAD);
    const int copy = handle >= 0 ? (int)syscall(SYS_pidfd_getfd, handle, number, 0U) : -1;
    io_close(&handle);
    return copy;
}

/* Opens what the path names for the caller, or returns -1. */
static int open_address(const struct init *init, const struct trapped_write *call)
{
    char *const path = write_trap_locate(call, init->tree->top);
    const int file = path != NULL ? view_open(init->tree->top, path, true) : -1;
    free(path);
    return file;
}

/* Only a socket of the private network can be asked for its file. */
static bool is_bound_to(struct socket_holder holder, const struct stat *file)
{
    int socket = copy_descriptor(holder.process, holder.descriptor);
    int bound = socket >= 0 ? ioctl(socket, OPEN_BOUND_FILE) : -1;
    struct stat status;
    const bool same = bound >= 0 && fstat(bound, &status) == 0 && status.st_dev == file->st_dev &&
                      status.st_ino == file->st_ino;
    io_close(&bound);
    io_close(&socket);
    return same;
}

static bool is_another_commands(const struct init *init, int file)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISSOCK(status.st_mode)) {
        return false;
    }
    const struct unix_socket socket = system_find_unix_socket(socket_table(init), &status);
    /* The kernel connects a command to its own, and the server then learns the caller's PID. */
    if (socket.inode == 0 || system_find_socket_holder(init->pid, socket.inode).process != 0) {
        return false;
    }
    /* Only commands make sockets in the private network. */
    if (socket.is_certain && !init->has_host_network) {
        return true;
    }
    const struct socket_holder holder = system_find_socket_holder(getpid(), socket.inode);
    return holder.process != 0 && (socket.is_certain || is_bound_to(holder, &status));
}

static void on_alarm(int signal)
{
    (void)signal;
}

/* Returns 0 or an errno. The caller's socket may be a blocking one, so a timer bounds the wait. */
static int connect_to(int socket, int file)
{
    static const struct itimerval ticking = {{0, CONNECT_MICROSECONDS}, {0, CONNECT_MICROSECONDS}};
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    sigset_t alarm;
    sigset_t previous;
    snprintf(name.sun_path, sizeof name.sun_path, "/proc/self/fd/%d", file);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, &previous);
    setitimer(ITIMER_REAL, &ticking, NULL);
    const int error = connect(socket, (const struct sockaddr *)&name, sizeof name) == 0 ? 0 : errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return error == EINTR ? EAGAIN : error;
}

void broker_answer(const struct init *init, const struct trapped_write *call)
{
    const bool may_be_closed = call->path[0] != '\0' && launch_count() > 1 &&
                               landlock_socket_guard() == SOCKETS_ALL_GUARDED;
    int file = may_be_closed ? open_address(init, call) : -1;
    int socket = file >= 0 && is_another_commands(init, file)
                     ? copy_descriptor(call->pid, call->socket)
                     : -1;
    /* While the call is still waiting, its thread's number has not gone to another. */
    if (socket >= 0 && ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0) {
        struct seccomp_notif_resp outcome = {.id = call->id, .error = -connect_to(socket, file)};
        ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &outcome);
    } else {
        write_trap_answer(call, 0);
    }
    io_close(&socket);
    io_close(&file);
}
