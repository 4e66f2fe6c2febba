#include "runtime/system/folder_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un address_of(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

bool folder_socket_bind(int socket, int folder, const char *name)
{
    const struct sockaddr_un address = address_of(folder, name);
    return bind(socket, (const struct sockaddr *)&address, sizeof address) == 0;
}

bool folder_socket_connect(int socket, int folder, const char *name)
{
    const struct sockaddr_un address = address_of(folder, name);
    return connect(socket, (const struct sockaddr *)&address, sizeof address) == 0;
}

bool folder_socket_peer(int socket, uid_t *user)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    const bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    *user = peer.uid;
    return known;
}
