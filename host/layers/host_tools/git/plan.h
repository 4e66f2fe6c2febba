/* Works out whether a call of one of git's two shims may run, and as what. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PLAN_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PLAN_H

#include "runtime/base/buffer.h"

enum { GIT_CALL_MS = 3600 * 1000 };

/* Sets `program` to the path of the one that will do the work, and adds to `helper` the helper's
 * flag and the arguments that follow that path. Returns NULL, or the cause and the cure.
 * The caller frees both. Blocks. */
char *git_plan_call(const char *root, const char *name, const struct strings *arguments,
                    struct strings *helper, char **program);

#endif
