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

struct socket_holder system_find_socket_holder(pid_t process, uint64_t inode)
{
    (void)process;
    (void)inode;
    return (struct socket_holder){0};
}

pid_t system_find_socket_peer(int socket)
{
    (void)socket;
    return 0;
}

pid_t system_find_parent(pid_t process)
{
    (void)process;
    return 0;
}

int system_open_socket_table(void)
{
    return -1;
}

struct unix_socket system_find_unix_socket(int table, const struct stat *file)
{
    (void)table;
    (void)file;
    return (struct unix_socket){0};
}
