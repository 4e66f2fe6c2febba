/* pnpm, Bun, uv and conda install a package's files as hard links into the user's store or cache.
 * A command that edits one in place would change it for all of the user's projects. So the launcher
 * gives the project a copy of its own just before such a file is opened for writing. */
#ifndef RUNTIME_SANDBOX_PACKAGE_LINKS_H
#define RUNTIME_SANDBOX_PACKAGE_LINKS_H

#include "runtime/sandbox/mount_tree.h"
#include "runtime/sandbox/write_trap.h"

/* `path` is as write_trap_spell gives it. Returns 0, or the errno with which the call must fail. */
int package_links_separate(const struct mount_tree *tree, const struct trapped_write *write,
                           const char *path);

#endif
