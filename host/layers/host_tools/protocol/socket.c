#include "host/layers/host_tools/protocol/socket.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static int open_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (path[0] == '\0' || strlen(path) >= sizeof address->sun_path) {
        errno = path[0] == '\0' ? ENOENT : ENAMETOOLONG;
        return -1;
    }
    memcpy(address->sun_path, path, strlen(path));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int relay_socket_connect(const char *path)
{
    struct sockaddr_un address;
    int connection = open_socket(path, &address);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
        io_close(&connection);
    }
    return connection;
}

/* Nobody can connect before listen, and by then the mode is set. */
int relay_socket_listen(const char *path)
{
    struct sockaddr_un address;
    int listener = open_socket(path, &address);
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
                          chmod(path, 0600) != 0 || listen(listener, SOMAXCONN) != 0)) {
        io_close(&listener);
    }
    return listener;
}
