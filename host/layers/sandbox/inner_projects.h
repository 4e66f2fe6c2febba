/* Finds the projects that lie under a root, whose deny rules hold for that root too. */
#ifndef HOST_LAYERS_SANDBOX_INNER_PROJECTS_H
#define HOST_LAYERS_SANDBOX_INNER_PROJECTS_H

#include "runtime/base/buffer.h"

enum { INNER_PROJECTS_MAX = 64 };

/* The path of each FOLDER/.sonbal/sandbox.json under `root`, shallowest first, and at most one more
 * than INNER_PROJECTS_MAX. It follows no link, and blocks. */
struct strings inner_projects_find(const char *root);

#endif
