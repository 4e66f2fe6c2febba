/* Makes what is missing of a project's .sonbal folder, and changes nothing that is there. The
 * folder may be a stranger's, so no link in it is followed. */
#ifndef HOST_CLI_INIT_SCAFFOLD_H
#define HOST_CLI_INIT_SCAFFOLD_H

#include "host/layers/project/kind.h"
#include "runtime/files/root.h"

/* Says what it made and what it kept. Returns false
 * after logging. Blocks. */
bool scaffold_project(const struct root *root, struct kinds kinds);

#endif
