/* The real core over executions that start no process. Linking this replaces execution.c. */
#ifndef TESTS_UNIT_CORE_RIG_H
#define TESTS_UNIT_CORE_RIG_H

#include "host/core/tools/tool.h"
#include "host/core/work/layer.h"

struct execution {
    struct execution_observer *observer;
    bool cancelled;
    TAILQ_ENTRY(execution) link;
};

struct core_rig {
    char *folder;       /* Scratch: the home, the configuration and a root. It goes at exit. */
    struct layer layer; /* The only one. */
    int launch_error;   /* Unless this is 0, execution_start fails with it. */
    TAILQ_HEAD(, execution) executions;
};

extern struct core_rig core_rig;

/* Loads the default settings. */
void core_rig_open(void);

/* Locks the core to the scratch folder, so that calls need no token, and adds a project's tools. */
void core_rig_lock(void);

/* Says that the execution's tree is gone, and frees it. */
void core_rig_end(struct execution *execution, const struct ending *ending);

/* Has each execution start, write `output` and end, and runs the loop until nothing waits. */
void core_rig_finish_all(struct bytes output, const struct ending *ending);

#endif
