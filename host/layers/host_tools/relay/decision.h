/* Works out, off the loop, whether a call may run and with what. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_DECISION_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_DECISION_H

#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/verdict.h"

/* Owns its members. A zeroed one can be freed. */
struct decision {
    char *problem; /* Why there is nothing to judge. The rest is then empty. */
    struct grant grant;
    struct strings arguments; /* After the name, with aliases expanded. */
    struct strings helper; /* For git's shims: Sonbal's own arguments, which run in their place. */
    struct strings environment;
    struct strings secrets;
    struct strings variables; /* Those of `environment` that came from the caller. */
    struct verdict verdict;
    char *reason;       /* What the verdict's reason points to, if that is no literal. */
    bool needs_aliases; /* gh must list them first, and there is no verdict yet. */
};

/* Embedded in whatever waits. */
struct decision_observer {
    /* Once, and possibly before decision_begin returns. The decision becomes the observer's. */
    void (*on_decision)(struct decision_observer *observer, const struct decision *decision);
};

struct decision_request {
    const char *root;
    const char *folder;              /* Where the tool would run, relative to the root. */
    const struct strings *command;   /* It starts with the tool's name. */
    const struct strings *variables; /* The caller's whole environment, as NAME=value. */
    const char *aliases;             /* gh's listing, or NULL if it was not asked. */
};

/* All of the request is copied. */
void decision_begin(const struct decision_request *request, struct decision_observer *observer);

void decision_free(struct decision *decision);

#endif
