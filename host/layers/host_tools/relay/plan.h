/* Works out, off the loop, whether a call may run and with what. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_PLAN_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_PLAN_H

#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/verdict.h"

/* Owns its members. A zeroed one can be freed. */
struct plan {
    char *problem; /* Why there is nothing to judge. The rest is then empty. */
    struct grant grant;
    struct strings arguments; /* After the name, with aliases expanded. */
    struct strings environment;
    struct strings secrets;
    struct strings variables; /* Those of `environment` that came from the caller. */
    struct verdict verdict;
    char *reason;       /* What the verdict's reason points to, if that is no literal. */
    bool needs_aliases; /* gh must list them first, and there is no verdict yet. */
};

/* Embedded in whatever waits. */
struct plan_observer {
    /* Once, and possibly before plan_begin returns. The plan becomes the observer's. */
    void (*on_plan)(struct plan_observer *observer, const struct plan *plan);
};

struct plan_request {
    const char *root;
    const char *folder;              /* Where the tool would run, relative to the root. */
    const struct strings *command;   /* It starts with the tool's name. */
    const struct strings *variables; /* The caller's whole environment, as NAME=value. */
    const char *aliases;             /* gh's listing, or NULL if it was not asked. */
};

/* All of the request is copied. */
void plan_begin(const struct plan_request *request, struct plan_observer *observer);

void plan_free(struct plan *plan);

#endif
