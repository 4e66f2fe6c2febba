/* Whether git can reach a project's repository from inside the sandbox. */
#ifndef HOST_PROJECT_REPOSITORY_H
#define HOST_PROJECT_REPOSITORY_H

#include "host/work/workspace.h"

/* Warns if the root is part of a repository that commands cannot see. It needs a working sandbox.
 * Blocks. */
void repository_warn_if_outside(struct workspace *workspace);

#endif
