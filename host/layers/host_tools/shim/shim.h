/* The caller's end of the relay: in a sandbox, or on a box that a socket was forwarded to. */
#ifndef HOST_LAYERS_HOST_TOOLS_SHIM_SHIM_H
#define HOST_LAYERS_HOST_TOOLS_SHIM_SHIM_H

#include "host/layers/host_tools/protocol/frame.h"

/* The relay's socket, or NULL if this process has none. */
const char *shim_socket_path(void);

/* If the executable was started under another name than its own, or as a helper, does that job
 * and returns the exit status. Otherwise returns -1. */
int shim_dispatch(char **arguments);

/* Sends a request, whose `words` end with NULL, and follows it to its end. Its output goes to
 * `output`, or with NULL to ours. Returns the exit status. */
int shim_converse(enum frame_kind kind, const char *const *words, struct buffer *output);

/* What git finds as its signing program. `arguments` start with its name. Returns the exit status.
 */
int shim_sign_for_git(char **arguments);

#endif
