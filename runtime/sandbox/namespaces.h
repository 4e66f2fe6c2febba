/* What one root's sandboxes share, as the server holds it: a network with only a loopback, a tmpfs
 * for /tmp, and the launcher. The server holds the namespaces by descriptors, so they outlast a
 * launcher that is killed, and go however the server goes. */
#ifndef RUNTIME_SANDBOX_NAMESPACES_H
#define RUNTIME_SANDBOX_NAMESPACES_H

#include "runtime/execution/pool.h"
#include "runtime/sandbox/launch_request.h"
#include "runtime/sandbox/sandbox_spec.h"

#include <sys/queue.h>

struct launcher;

/* Embed a zeroed one, and set `on_built`. */
struct namespaces {
    /* Once for each namespaces_build that returned NULL. `problem` is NULL, or the cause and the
     * cure, which the owner frees. */
    void (*on_built)(struct namespaces *namespaces, char *problem);

    struct descriptors descriptors; /* Empty until it is built. */
    struct descriptors
        spare_socket; /* At most one, for IPv4, which the next command's proxy takes. */
    char *root;
    struct strings arguments;
    struct launcher *launcher; /* NULL while none runs. The next task starts one. */
    LIST_HEAD(, sandboxed_task) tasks;
};

struct namespaces_request {
    const char *root;
    const char *bubblewrap; /* NULL for the system's. */
    const char *home;       /* The folder that will be HOME inside, or NULL. */
};

/* Makes the namespaces, and tries a sandbox in them. The request is copied. Returns NULL, or a
 * problem that the caller frees. */
char *namespaces_build(struct namespaces *namespaces, const struct namespaces_request *request);

/* Ends the launcher, of which no task may be left. A build that is under way fails soon. */
void namespaces_stop_launcher(struct namespaces *namespaces);

/* No build may be under way, and no task may be left. */
void namespaces_close(struct namespaces *namespaces);

/* Embedded in whatever starts a task in the namespaces, and kept until the task has ended. */
struct sandboxed_task {
    struct keeper_route route; /* For struct task. */
    struct sandbox_spec sandbox_spec;

    struct namespaces *namespaces;
    LIST_ENTRY(sandboxed_task) link;
    struct launch_request request;
    const struct launcher *launcher;
    bool is_resubmitted;
};

/* Takes a zeroed task. */
void namespaces_admit(struct namespaces *namespaces, struct sandboxed_task *task);

/* Gives the caller its own descriptors of the mount tree in which the latest command started; see
 * view.h. Returns false if there is none. */
bool namespaces_copy_view(const struct namespaces *namespaces, struct descriptors *view);

/* The task's process 1, or 0 if it has none. */
pid_t namespaces_process_of(const struct sandboxed_task *task);

/* A new socket in the namespaces' network, non-blocking and close-on-exec; or -1 with errno. */
int namespaces_socket(struct namespaces *namespaces, int family, int type, int protocol);

#endif
