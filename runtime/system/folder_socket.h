/* Unix stream sockets that are named from an open folder, whose path may be longer than a socket's
 * address. Each function returns false and sets errno. */
#ifndef RUNTIME_SYSTEM_FOLDER_SOCKET_H
#define RUNTIME_SYSTEM_FOLDER_SOCKET_H

#include <stdbool.h>
#include <sys/types.h>

/* `name` is short. */
bool folder_socket_bind(int socket, int folder, const char *name);
bool folder_socket_connect(int socket, int folder, const char *name);

/* The user at the other end of a connected socket. */
bool folder_socket_peer(int socket, uid_t *user);

#endif
