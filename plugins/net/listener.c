#include "net/listener.h"

#include "net/buffer.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

enum { ACCEPTS_PER_TURN = 64, SHORTAGE_PAUSE_MS = 100 };

struct net_listener {
    uv_poll_t poll;
    int descriptor;
    net_accepted_fn *accepted;
    void *owner;
    uv_timer_t pause;
    unsigned closed_handles;
};

static void on_ready(uv_poll_t *poll, int status, int events);

static void end_pause(uv_timer_t *pause)
{
    struct net_listener *const listener = pause->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_ready);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct net_listener *const listener = poll->data;
    (void)events;
    if (status != 0) {
        uv_timer_start(&listener->pause, end_pause, SHORTAGE_PAUSE_MS, 0);
        return;
    }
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
            uv_poll_stop(poll);
            uv_timer_start(&listener->pause, end_pause, SHORTAGE_PAUSE_MS, 0);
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
        .poll.data = listener,
        .pause.data = listener,
        .descriptor = descriptor,
        .accepted = accepted,
        .owner = owner,
    };
    if (uv_poll_init(net_loop_uv(loop), &listener->poll, descriptor) != 0) {
        close(descriptor);
        free(listener);
        errno = EMFILE;
        return NULL;
    }
    uv_timer_init(net_loop_uv(loop), &listener->pause);
    end_pause(&listener->pause);
    return listener;
}

uint16_t net_listener_port(const struct net_listener *listener)
{
    union socket_address bound = {.v6 = {0}};
    socklen_t length = sizeof bound;
    getsockname(listener->descriptor, &bound.any, &length);
    return ntohs(bound.any.sa_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct net_listener *const listener = handle->data;
    if (++listener->closed_handles == 2) {
        free(listener);
    }
}

void net_listener_close(struct net_listener *listener)
{
    if (listener != NULL) {
        uv_close((uv_handle_t *)&listener->pause, on_handle_closed);
        uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
        close(listener->descriptor);
    }
}
