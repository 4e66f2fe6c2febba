/* All that the sandbox keeps for one root: its files, its policy, its space and its network. */
#ifndef HOST_LAYERS_SANDBOX_SITE_H
#define HOST_LAYERS_SANDBOX_SITE_H

#include "host/layers/sandbox/policy_watch.h"
#include "host/layers/sandbox/stack.h"
#include "runtime/sandbox/space.h"

enum space_state { SPACE_NONE, SPACE_BUILDING, SPACE_READY, SPACE_FAILED };

/* Embedded in whatever waits for site_prepare. */
struct site_waiter {
    /* `fault` is NULL unless the files could not be read at all. */
    void (*on_prepared)(struct site_waiter *waiter, const char *fault);
    bool retry; /* Whether to try again a space that has failed. */

    struct site *site;
    struct live_reader reader;
    TAILQ_ENTRY(site_waiter) link;
};

struct site {
    char *root; /* "/" for the site that stands for the server until it has a root. */
    struct stack stack;

    enum space_state space_state;
    struct space space;
    char *space_problem; /* From the build, or from the latest launch. */
    struct socket_source source;
    struct network *network; /* While the space is ready. */
    bool network_is_current; /* It has the policy's rules. A new one waits for its first command. */
    TAILQ_HEAD(, site_waiter) waiters;

    /* Whoever keeps the table of sites owns these. */
    void (*on_change)(struct site *site);
    TAILQ_ENTRY(site) link;
    struct sandbox_watcher *watcher;
    struct policy_watch_observer watch;
    struct site_waiter poll;
    bool polling;
    bool announced; /* The kernel announces changes to its files. */
    unsigned users; /* Waiters and live work. While there is any, it is not freed. */
};

struct site *site_create(const char *root);
void site_free(struct site *site);

/* Reads the files again and, if the sandbox is on, builds the space unless it is there. Calls back
 * once, perhaps before it returns. */
void site_prepare(struct site *site, struct site_waiter *waiter);

struct sandbox_status site_status(const struct site *site);

/* Whether work must run inside, or else be refused; false also if it may fall back. */
bool site_requires_sandbox(const struct site *site);

/* Brings the proxy's rules and the forwarded ports up to date. */
void site_configure_network(struct site *site);

/* Learns from how a sandboxed task ended. */
void site_note_ending(struct site *site, const struct ending *ending);

#endif
