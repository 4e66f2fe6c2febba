/* Making a socket in a network namespace that the caller stays out of. */
#ifndef RUNTIME_SANDBOX_SOCKET_H
#define RUNTIME_SANDBOX_SOCKET_H

#include "runtime/task/wire.h"

/* `namespaces` is in the order of enum namespace_kind, with -1 for a user namespace that the caller
 * is in. Returns a socket, non-blocking and close-on-exec; or -1 with errno. */
int socket_make_in(const struct descriptors *namespaces, int family, int type, int protocol);

/* Opens a file under /proc/self/net as it is in that network; or gives -1 with errno. */
int socket_open_table_in(const struct descriptors *namespaces, const char *path);

#endif
