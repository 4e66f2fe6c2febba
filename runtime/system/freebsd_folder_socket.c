#include "runtime/system/folder_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    return address;
}

bool folder_socket_bind(int socket, int folder, const char *name)
{
    const struct sockaddr_un address = address_of(name);
    return bindat(folder, socket, (const struct sockaddr *)&address, sizeof address) == 0;
}

bool folder_socket_connect(int socket, int folder, const char *name)
{
    const struct sockaddr_un address = address_of(name);
    return connectat(folder, socket, (const struct sockaddr *)&address, sizeof address) == 0;
}

bool folder_socket_peer(int socket, uid_t *user)
{
    gid_t group = 0;
    return getpeereid(socket, user, &group) == 0;
}
