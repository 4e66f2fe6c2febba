/* Keeping the host's Unix sockets from a sandbox that can name them. */
#ifndef RUNTIME_SANDBOX_LANDLOCK_H
#define RUNTIME_SANDBOX_LANDLOCK_H

#include "runtime/sandbox/layout.h"

enum socket_guard { SOCKETS_UNGUARDED, SOCKETS_ABSTRACT_GUARDED, SOCKETS_ALL_GUARDED };

/* How much of that this kernel can do. */
enum socket_guard landlock_socket_guard(void);

/* In a task's first process. `tmp` is the private /tmp as it is without the mounts under it.
 * Returns false after recording a failure. */
bool landlock_close_host_sockets(const struct layout *layout, bool has_host_network, int tmp);

#endif
