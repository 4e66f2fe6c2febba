/* Has bubblewrap make a root's user, mount and network namespaces. Some systems allow that only to
 * bubblewrap. It is given no path that a command can change: Sonbal makes those mounts itself. */
#ifndef RUNTIME_SANDBOX_BUBBLEWRAP_H
#define RUNTIME_SANDBOX_BUBBLEWRAP_H

#include "runtime/task/wire.h"

struct bubblewrap {
    pid_t pid;
    int socket;
    int errors;
};

/* The path that `named` gives, or if that is empty the system's; NULL if there is none. The caller
 * frees it. */
char *bubblewrap_find(const char *named);

/* The launcher does other work between these two. Each returns false after recording a failure.
 * The second gives up when the server cancels the launcher. */
bool bubblewrap_start(const char *named, struct bubblewrap *bubblewrap);
bool bubblewrap_finish(struct bubblewrap *bubblewrap, struct descriptors *namespaces);

#endif
