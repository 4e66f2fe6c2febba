/* The settings that lead git in the sandbox to its shims. The private home's settings include them
 * from INSIDE_GIT_SETTINGS. They only route: the host judges each call by the permits. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_INSIDE_H
#define HOST_LAYERS_HOST_TOOLS_GIT_INSIDE_H

#include "runtime/base/buffer.h"
#include "runtime/system/stamps.h"

/* Writes them into a shim folder's `shared` folder, stamps what they depend on, and adds the names
 * of the shims that they need. Returns NULL, or the cause and the cure, which the caller frees.
 * Blocks. */
char *git_inside_update(const char *root, const char *shared, struct stamps *stamps,
                        struct strings *shims);

#endif
