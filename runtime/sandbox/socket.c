/* A socket belongs for good to the network in which it was made. A process with threads cannot join
 * another's, so a child that shares this one's memory and descriptors makes it, and exits. */
#include "runtime/sandbox/socket.h"

#include "runtime/sandbox/launch_request.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct socket_request {
    const int *namespaces;
    int family;
    int type;
    int protocol;
    const char *path; /* If not NULL, this file is opened instead. */
    int socket;
    int error;
};

static int make_socket(void *argument)
{
    struct socket_request *const request = argument;
    const int user = request->namespaces[NAMESPACE_USER];
    if ((user < 0 || setns(user, CLONE_NEWUSER) == 0) &&
        setns(request->namespaces[NAMESPACE_NETWORK], CLONE_NEWNET) == 0) {
        request->socket =
            request->path != NULL
                ? open(request->path, O_RDONLY | O_CLOEXEC)
                : socket(request->family, request->type | SOCK_NONBLOCK | SOCK_CLOEXEC,
                         request->protocol);
    }
    request->error = errno;
    return 0;
}

static int ask_child(struct socket_request request)
{
    static alignas(64) char stack[64 * 1024];
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    /* With no signal for its exit, it is not among the children that the server's sweep reaps. */
    const pid_t child =
        clone(make_socket, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, &request);
    const int error = child < 0 ? errno : request.error;
    if (child > 0) {
        waitpid(child, NULL, (int)__WCLONE);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return request.socket;
}

int socket_make_in(const struct descriptors *namespaces, int family, int type, int protocol)
{
    return ask_child(
        (struct socket_request){namespaces->items, family, type, protocol, NULL, -1, EINTR});
}

int socket_open_table_in(const struct descriptors *namespaces, const char *path)
{
    return ask_child((struct socket_request){namespaces->items, 0, 0, 0, path, -1, EINTR});
}
