/* Finding sockets and their owners. Most of these block. Only the sandbox needs them, so
 * elsewhere than on Linux they find nothing. */
#ifndef RUNTIME_SYSTEM_SOCKETS_H
#define RUNTIME_SYSTEM_SOCKETS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Whether a socket in this process's network listens on the port, at any address. */
bool system_listens_on(uint16_t port);

/* The inode of a socket in the network of `process` whose connect() waits, or 0. */
uint64_t system_find_connecting_socket(pid_t process, uint16_t own_port, uint16_t peer_port);

struct socket_holder {
    pid_t process; /* 0 if there is none. */
    int descriptor;
};

/* Finds one among `process` and its descendants that has the socket open. */
struct socket_holder system_find_socket_holder(pid_t process, uint64_t inode);

/* The process that connected a Unix socket, or 0. */
pid_t system_find_socket_peer(int socket);

/* The parent of a process, or 0. Neither this nor the one above blocks. */
pid_t system_find_parent(pid_t process);

/* Opens the table of the sockets in this process's network. Returns -1 on failure. */
int system_open_socket_table(void);

struct unix_socket {
    uint64_t inode; /* 0 if there is none. */
    /* Its file has the device number too. On btrfs and overlayfs, stat() gives another. */
    bool is_certain;
};

/* A socket that takes connections, and whose file has the inode number of `file`. */
struct unix_socket system_find_unix_socket(int table, const struct stat *file);

#endif
