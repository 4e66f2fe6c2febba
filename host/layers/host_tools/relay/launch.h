/* Runs a call that was allowed, with its caller's input, and sends back the output, masked, as fast
 * as the caller takes it. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_LAUNCH_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_LAUNCH_H

#include "host/base/text/mask.h"
#include "host/layers/host_tools/relay/caller.h"
#include "host/layers/host_tools/relay/decision.h"
#include "host/layers/host_tools/relay/feed.h"

/* Embedded in its owner, who sets the first member in a zeroed one. */
struct host_tool_launch {
    /* Once, and possibly before the start returns. The work is released after it. */
    void (*on_end)(struct host_tool_launch *launch, const struct work *work);

    struct work *work; /* NULL unless it runs. */
    struct feed *feed; /* NULL unless it runs, and its caller has input. */
    struct work_observer observer;
    struct task_streams streams;
    struct caller *caller;
    struct mask masks[STREAM_COUNT];
    int handover; /* For gh and git: the socket in which a helper finds its descriptors. */
    char *stage;
};

/* `folder` is relative to the root. `gh_requests` is the caller's second connection, which this
 * takes; -1 for a tool other than gh. The decision must stay until the end. */
void host_tool_launch_start(struct host_tool_launch *launch, struct caller *caller,
                            const struct decision *decision, const char *folder, int gh_requests);

/* Runs `gh alias list` instead, whose output stays in the work's capture. */
void host_tool_launch_aliases(struct host_tool_launch *launch, struct caller *caller,
                              const struct decision *decision);

#endif
