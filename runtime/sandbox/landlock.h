/* Keeping the host's Unix sockets from a sandbox that can name them. */
#ifndef RUNTIME_SANDBOX_LANDLOCK_H
#define RUNTIME_SANDBOX_LANDLOCK_H

#include "runtime/sandbox/layout.h"

enum socket_guard { SOCKETS_UNGUARDED, SOCKETS_ABSTRACT_GUARDED, SOCKETS_ALL_GUARDED };

/* How much of that this kernel can do. */
enum socket_guard landlock_socket_guard(void);

/* The rules for one command. They last as long as its process 1. */
struct landlock {
    const struct layout *layout;
    int ruleset;
    bool guards_paths;
    bool guards_names;
};

/* In process 1, while it waits for its command. */
struct landlock landlock_prepare(const struct layout *layout, bool has_host_network);

/* Completes the rules and applies them. Returns false after recording a failure. */
bool landlock_close_host_sockets(struct landlock *landlock);

#endif
