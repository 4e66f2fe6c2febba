#include "runtime/system/sockets.h"

bool system_listens_on(uint16_t port)
{
    (void)port;
    return false;
}

uint64_t system_find_connecting_socket(pid_t process, uint16_t own_port, uint16_t peer_port)
{
    (void)process;
    (void)own_port;
    (void)peer_port;
    return 0;
}

bool system_tree_holds_socket(pid_t process, uint64_t inode)
{
    (void)process;
    (void)inode;
    return false;
}
