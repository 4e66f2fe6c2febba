/* Makes a project's environment. That runs the project's own code, so it happens in the sandbox. */
#ifndef HOST_CLI_INIT_INSTALL_H
#define HOST_CLI_INIT_INSTALL_H

#include "host/core/work/workspace.h"
#include "host/layers/project/kind.h"

/* Shows each step and the end of its output. Returns 0, or after logging, 1 or 128 + the signal
 * that interrupted it. Blocks. */
int install_project(struct workspace *workspace, struct kinds kinds);

#endif
