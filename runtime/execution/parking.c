#include "runtime/execution/parking.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <sys/socket.h>

int parking_put(const struct descriptors *descriptors)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    if (wire_send(ends[0], bytes_of_text("p"), descriptors) != 1) {
        io_close(&ends[1]);
    }
    io_close(&ends[0]);
    return ends[1];
}

bool parking_take(int socket, struct descriptors *descriptors)
{
    char byte = 0;
    errno = ENOMSG;
    return wire_receive(socket, &byte, 1, descriptors) == 1 && descriptors->count > 0;
}
