/* A lock file's tool that the user installed in their home, which a sandbox does not show. */
#ifndef HOST_LAYERS_PROJECT_INSTALLER_H
#define HOST_LAYERS_PROJECT_INSTALLER_H

#include "host/layers/project/toolchain.h"

/* Finds the tool for the lock file of one kind in `root`, where its own installer or pipx puts it.
 * `folders` has the program alone, and its virtual environment if it has one. Blocks. */
struct toolchain installer_find(enum kind kind, const char *root);

#endif
