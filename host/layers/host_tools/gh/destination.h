/* Decides which repository a call of gh acts on, holds gh to it, and asks before a write to any but
 * the project's own. */
#ifndef HOST_LAYERS_HOST_TOOLS_GH_DESTINATION_H
#define HOST_LAYERS_HOST_TOOLS_GH_DESTINATION_H

#include "host/layers/host_tools/guards/verdict.h"
#include "runtime/base/buffer.h"

/* `variables` are the caller's, of which GH_REPO and GH_REMOTES_VARIABLE are read. Adds to gh's
 * `environment` what keeps gh on the repository that was judged, and raises `verdict`. If the call
 * asks, the verdict's reason becomes one that names the repository; that text is returned, and the
 * caller frees it. Otherwise returns NULL. Blocks. */
char *gh_judge_destination(const char *root, const struct strings *arguments,
                           const struct strings *variables, struct strings *environment,
                           struct verdict *verdict);

#endif
