#include "helpers/console/listeners.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

enum { BACKLOG = 64, ATTEMPTS_MAX = 16 };

static int listen_at(const struct sockaddr *address, socklen_t size)
{
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
         bind(listener, address, size) != 0 || listen(listener, BACKLOG) != 0)) {
        io_close(&listener);
    }
    return listener;
}

/* A browser tries ::1 first. Whoever held the port there would serve the page, and get its token.
 */
static bool open_both(struct listeners *listeners, uint16_t port)
{
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int *const sockets = listeners->sockets;
    sockets[LISTENER_IPV4] = listen_at((const struct sockaddr *)&four, sizeof four);
    if (sockets[LISTENER_IPV4] < 0 || getsockname(sockets[LISTENER_IPV4], (struct sockaddr *)&four,
                                                  &(socklen_t){sizeof four}) != 0) {
        io_close(&sockets[LISTENER_IPV4]);
        return false;
    }
    const struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = four.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    listeners->port = ntohs(four.sin_port);
    sockets[LISTENER_IPV6] = listen_at((const struct sockaddr *)&six, sizeof six);
    if (sockets[LISTENER_IPV6] < 0 && errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
        io_close(&sockets[LISTENER_IPV4]);
        return false;
    }
    return true;
}

bool listeners_open(struct listeners *listeners, uint16_t port)
{
    bool opened = open_both(listeners, port);
    for (unsigned attempt = 1; !opened && port == 0 && attempt < ATTEMPTS_MAX; attempt++) {
        opened = open_both(listeners, port);
    }
    return opened;
}
