/* What one root's sandboxes share: a network with only a loopback, and a tmpfs for /tmp. The server
 * holds it by descriptors alone, so it needs no process, and goes however the server goes. */
#ifndef RUNTIME_SANDBOX_SPACE_H
#define RUNTIME_SANDBOX_SPACE_H

#include "runtime/execution/execution.h"
#include "runtime/task/wire.h"

/* Embed a zeroed one, and set `on_built`. */
struct space {
    /* Once for each space_build that returned NULL. `problem` is NULL, or the cause and the cure,
     * which the owner frees. */
    void (*on_built)(struct space *space, char *problem);

    struct descriptors namespaces; /* Empty unless it is built, or being tried. */
    struct task task;
    struct sandbox_spec sandbox_spec;
    struct execution_observer observer;
    struct execution *execution;
    int channel;
};

struct space_request {
    const char *root;
    const char *bubblewrap;   /* NULL for the system's. */
    const char *home;         /* The folder that will be HOME inside, or NULL. */
    char *const *environment; /* In which git finds the user's name and email. */
};

/* Makes the namespaces, and tries a sandbox in them. The request is copied. Returns NULL, or a
 * problem that the caller frees. */
char *space_build(struct space *space, const struct space_request *request);

/* Makes a build that is under way fail soon. */
void space_cancel(struct space *space);

/* No build may be under way. Sandboxes that are running keep what they have. */
void space_close(struct space *space);

/* Puts a task in the space, with or without its network. */
void space_lend(const struct space *space, bool network, struct sandbox_spec *sandbox_spec);

/* A new TCP socket in the space's network, non-blocking and close-on-exec; or -1 with errno. */
int space_socket(const struct space *space, int family);

/* The cause and the cure of ENDING_SANDBOX_FAILED, which the caller frees. */
char *space_explain(const struct ending *ending);

#endif
