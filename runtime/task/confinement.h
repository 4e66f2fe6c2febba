/* What the server tells a keeper about the sandbox that a task runs in. */
#ifndef RUNTIME_TASK_CONFINEMENT_H
#define RUNTIME_TASK_CONFINEMENT_H

#include "runtime/base/buffer.h"

/* Each is the first byte of its term, and an absolute path follows. */
enum term_kind {
    TERM_READ = 'r',
    TERM_WRITE = 'w',
    /* In these two, `*` and `?` match within one name. */
    TERM_DENY_READ = 'R',
    TERM_DENY_WRITE = 'W',
    TERM_OWN = 'o',        /* A folder of Sonbal's, which commands must not be the ones to make. */
    TERM_PROJECT = 'p',    /* A .sonbal folder, which may be missing. */
    TERM_BUBBLEWRAP = 'b', /* In place of the system's. */
    TERM_EXECUTABLE = 'x', /* Where the running image is to be. */
    TERM_HOMES = 'H',      /* See homes.h. Only a probe may lack it. */
    TERM_SOURCE = 's',     /* What the next term, which is one of the last two, shows. */
    TERM_HOME = 'h',
    TERM_SHARED = 't',
};

/* The order is the one in which they are joined. */
enum namespace_kind { NAMESPACE_USER, NAMESPACE_MOUNT, NAMESPACE_NETWORK, NAMESPACE_COUNT };

struct confinement {
    struct strings terms;
    /* Borrowed from a space. With none, the task makes a space; with two, it has the host's
     * network. */
    int namespaces[NAMESPACE_COUNT];
    size_t namespace_count;
};

void confinement_add(struct confinement *confinement, enum term_kind kind, const char *path);

/* The path of each term of one kind. The caller frees the list. */
struct strings confinement_paths(const struct confinement *confinement, enum term_kind kind);

#endif
