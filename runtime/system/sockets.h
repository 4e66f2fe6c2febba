/* Finding TCP sockets and their owners. Each of these blocks. Only the sandbox needs them, so
 * elsewhere than on Linux they find nothing. */
#ifndef RUNTIME_SYSTEM_SOCKETS_H
#define RUNTIME_SYSTEM_SOCKETS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Whether a socket in this process's network listens on the port, at any address. */
bool system_listens_on(uint16_t port);

/* The inode of a socket in the network of `process` whose connect() waits, or 0. */
uint64_t system_find_connecting_socket(pid_t process, uint16_t own_port, uint16_t peer_port);

/* Whether `process` or one of its descendants has the socket open. */
bool system_tree_holds_socket(pid_t process, uint64_t inode);

#endif
