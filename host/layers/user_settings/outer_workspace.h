/* A root can be one member of a package manager's workspace, whose manifest, lock file and other
 * members lie above it and are absent inside. */
#ifndef HOST_LAYERS_USER_SETTINGS_OUTER_WORKSPACE_H
#define HOST_LAYERS_USER_SETTINGS_OUTER_WORKSPACE_H

#include "host/layers/user_settings/carried.h"

/* If the absolute `folder` has such a manifest, adds to the `workspaces` of `carried`. npm would
 * fetch another member that the root needs from a registry, where anybody may have taken its name.
 * So this appends lines for .npmrc that make that fail. Blocks. */
void outer_workspace_check(struct carried *carried, const char *folder, struct buffer *npmrc);

#endif
