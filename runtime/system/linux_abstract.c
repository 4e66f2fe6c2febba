#include "runtime/system/abstract.h"

#include "runtime/base/io.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int abstract_listen(const char *name)
{
    struct sockaddr_un address;
    int listener = open_socket(name, &address);
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
                          listen(listener, SOMAXCONN) != 0)) {
        io_close(&listener);
    }
    return listener;
}

pid_t abstract_find_listener(const char *name)
{
    struct sockaddr_un address;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    int caller = open_socket(name, &address);
    const bool found = caller >= 0 &&
                       connect(caller, (struct sockaddr *)&address, sizeof address) == 0 &&
                       getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    io_close(&caller);
    return found && peer.uid == geteuid() ? peer.pid : 0;
}
