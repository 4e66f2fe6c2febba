/* One run of the wrapped server. */
#ifndef HOST_CLI_WRAP_SERVER_H
#define HOST_CLI_WRAP_SERVER_H

#include "host/cli/wrap/lines.h"
#include "host/layers/sandbox/sandbox.h"

struct wrap_spec {
    struct workspace *workspace;
    const struct strings *arguments;
    struct strings passed; /* The names of the variables that a sandboxed server gets too. */
};

/* Embedded in its owner, which sets the first three. */
struct wrapped {
    const struct wrap_spec *spec;
    struct lines_observer *lines_observer;
    /* Its tree is gone, or it never started. May be called from within wrapped_start. */
    void (*on_settled)(struct wrapped *server);

    struct work *work; /* From wrapped_start until wrapped_detach. */
    struct lines *lines;
    struct work_observer observer;
    struct task_streams streams;
    struct buffer surroundings; /* Empty unless it is meant to be sandboxed. */
};

/* Returns false after logging. */
bool wrapped_start(struct wrapped *server, const struct sandbox_status *status);

/* Whether the policy has changed in a way that a running process cannot follow. */
bool wrapped_is_outdated(const struct wrapped *server, const struct sandbox_status *status);

/* Of a server's settled work: logs why it did not run, if it did not, and the cure. */
void wrapped_report(const struct work *work);

/* Once it has settled: ends this run, and gives its work, which the caller releases. */
struct work *wrapped_detach(struct wrapped *server);

#endif
