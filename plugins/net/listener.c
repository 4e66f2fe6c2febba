#include "net/listener.h"

#include "net/buffer.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

enum { ACCEPTS_PER_TURN = 64, SHORTAGE_PAUSE_MS = 100 };

struct net_listener {
    struct net_loop *loop;
    struct net_watch *watch;
    int descriptor;
    net_accepted_fn *accepted;
    void *owner;
    struct net_timer pause;
};

static void end_pause(void *owner)
{
    const struct net_listener *const listener = owner;
    net_watch_update(listener->watch, SONBAL_READABLE);
}

static void on_ready(void *owner, unsigned events)
{
    struct net_listener *const listener = owner;
    (void)events;
    for (int count = 0; count < ACCEPTS_PER_TURN; count++) {
        union socket_address peer = {.v6 = {0}};
        socklen_t length = sizeof peer;
        const int descriptor =
            accept4(listener->descriptor, &peer.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            const struct address address = address_from_socket(&peer.any);
            listener->accepted(listener->owner, descriptor, &address);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            /* The socket stays readable through a shortage, so waiting on it would spin. */
            net_watch_update(listener->watch, 0);
            net_timer_start(&listener->pause, listener->loop, SHORTAGE_PAUSE_MS, end_pause,
                            listener);
            return;
        }
    }
}

struct net_listener *net_listener_open(struct net_loop *loop, const union socket_address *address,
                                       net_accepted_fn *accepted, void *owner)
{
    const int on = 1;
    const int off = 0;
    const int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        return NULL;
    }
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        (address->any.sa_family == AF_INET6 &&
         setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0) ||
        bind(descriptor, &address->any, address_socket_length(address)) != 0 ||
        listen(descriptor, SOMAXCONN) != 0) {
        const int error = errno;
        close(descriptor);
        errno = error;
        return NULL;
    }
    struct net_listener *const listener = net_allocate(sizeof *listener);
    *listener = (struct net_listener){
        .loop = loop,
        .watch = net_watch_open(loop, descriptor, on_ready, listener),
        .descriptor = descriptor,
        .accepted = accepted,
        .owner = owner,
    };
    if (listener->watch == NULL) {
        free(listener);
        errno = EMFILE;
        return NULL;
    }
    return listener;
}

uint16_t net_listener_port(const struct net_listener *listener)
{
    union socket_address bound = {.v6 = {0}};
    socklen_t length = sizeof bound;
    getsockname(listener->descriptor, &bound.any, &length);
    return ntohs(bound.any.sa_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port);
}

void net_listener_close(struct net_listener *listener)
{
    if (listener != NULL) {
        net_timer_stop(&listener->pause);
        net_watch_close(listener->watch);
        free(listener);
    }
}
