/* The questions that one command's connections raise, and what its result says of them. */
#ifndef HOST_LAYERS_SANDBOX_COMMAND_ASKER_H
#define HOST_LAYERS_SANDBOX_COMMAND_ASKER_H

#include "host/layers/sandbox/root_sandbox.h"
#include "runtime/egress/asker.h"

struct command_asker {
    struct asker asker;
    const struct work *work;
    struct root_sandbox *sandbox; /* Used only while the command's proxy is open. */
    struct strings ids;           /* Of its questions, each with its target beside it. */
    struct strings targets;
};

void command_asker_open(struct command_asker *asker, const struct work *work,
                        struct root_sandbox *sandbox);

/* Adds a note for each question that is still open. A zeroed asker has none. */
void command_asker_describe(const struct command_asker *asker, struct result *result);

void command_asker_free(struct command_asker *asker);

#endif
