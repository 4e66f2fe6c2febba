/* Unix sockets by path. Each gives a close-on-exec descriptor, or -1 and sets errno. Both block. */
#ifndef HOST_LAYERS_HOST_TOOLS_PROTOCOL_SOCKET_H
#define HOST_LAYERS_HOST_TOOLS_PROTOCOL_SOCKET_H

int relay_socket_connect(const char *path);

/* Only the user can connect to it. */
int relay_socket_listen(const char *path);

#endif
