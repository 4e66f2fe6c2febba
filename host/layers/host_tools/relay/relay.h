/* Serves one project's grants on one socket. Which project that is, no caller can choose. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_RELAY_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_RELAY_H

#include "host/core/work/layer.h"

#include <uv.h>

enum { RELAY_CALLS_MAX = 64 };

/* Gives each sandboxed command its project's shims and socket. It admits after the layers that set
 * PATH. When it closes, it ends every relay and whatever runs for one. */
extern const struct layer host_tools_layer;

/* Opens a workspace's relay ahead of its first command, so that a change of its grants can name
 * this server. Blocks. */
void host_tools_prepare(const struct workspace *workspace);

struct caller;

struct relay {
    LIST_ENTRY(relay) link;
    struct root root; /* It owns the path. */
    char *shim_folder;
    bool for_box; /* Its callers are on another machine, where the project has another path. */
    uv_pipe_t *listener;
    LIST_HEAD(, caller) callers;
    unsigned connections;
    unsigned calls;
    unsigned users;           /* Live commands with its socket, and refreshes of its folder. */
    struct strings conflicts; /* The names that a project's own program was reported to have. */
    bool warned;
};

/* Finds the relay for a root, or makes one that has no socket yet, in place of an idle one if there
 * are too many. */
struct relay *relay_obtain(const struct root *root);

/* Takes the listening socket, in place of any that it had. */
void relay_listen(struct relay *relay, int listener);

/* Hangs up on all callers, and runs the loop until their calls have ended. */
void relays_close(void);

#endif
