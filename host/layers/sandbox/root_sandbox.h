/* All that the sandbox keeps for one root: its files, its policy, its namespaces and its network.
 */
#ifndef HOST_LAYERS_SANDBOX_ROOT_SANDBOX_H
#define HOST_LAYERS_SANDBOX_ROOT_SANDBOX_H

#include "host/layers/sandbox/policy_files.h"
#include "host/layers/sandbox/policy_watch.h"
#include "runtime/sandbox/namespaces.h"

enum namespaces_state { NAMESPACES_NONE, NAMESPACES_BUILDING, NAMESPACES_READY, NAMESPACES_FAILED };

/* Embedded in whatever waits for root_sandbox_prepare. */
struct root_sandbox_waiter {
    /* `fault` is NULL unless the files could not be read at all. */
    void (*on_prepared)(struct root_sandbox_waiter *waiter, const char *fault);
    bool retry; /* Whether to try again if the namespaces could not be built. */

    struct root_sandbox *sandbox;
    struct reload_reader reader;
    TAILQ_ENTRY(root_sandbox_waiter) link;
};

struct root_sandbox {
    char *root; /* "/" for the root sandbox that stands for the server until it has a root. */
    struct policy_files policy_files;

    enum namespaces_state namespaces_state;
    struct namespaces namespaces;
    char *namespaces_problem; /* From the build, or from the latest launch. */
    struct socket_source source;
    struct network *network; /* While the namespaces are ready. */
    bool network_is_current; /* It has the policy's rules. A new one waits for its first command. */
    TAILQ_HEAD(, root_sandbox_waiter) waiters;

    /* Whoever keeps the table of roots owns these. */
    void (*on_change)(struct root_sandbox *sandbox);
    TAILQ_ENTRY(root_sandbox) link;
    struct sandbox_watcher *watcher;
    struct policy_watch_observer watch;
    struct root_sandbox_waiter poll;
    bool polling;
    bool announced; /* The kernel announces changes to its files. */
    unsigned users; /* Waiters and live work. While there is any, it is not freed. */
};

struct root_sandbox *root_sandbox_create(const char *root);
void root_sandbox_free(struct root_sandbox *sandbox);

/* Reads the files again and, if the sandbox is on, builds any missing namespaces. Calls
 * back once, perhaps before it returns. */
void root_sandbox_prepare(struct root_sandbox *sandbox, struct root_sandbox_waiter *waiter);

/* Makes the policy again if the files as last read, or the user's answers, have changed. */
void root_sandbox_update(struct root_sandbox *sandbox);

struct sandbox_status root_sandbox_status(const struct root_sandbox *sandbox);

/* Whether work must run inside, or else be refused; false also if it may fall back. */
bool root_sandbox_requires_sandbox(const struct root_sandbox *sandbox);

/* Brings the proxy's rules and the forwarded ports up to date. */
void root_sandbox_configure_network(struct root_sandbox *sandbox);

/* Learns from how a sandboxed task ended. */
void root_sandbox_note_ending(struct root_sandbox *sandbox, const struct ending *ending);

#endif
