/* A relay's folder in its server's folder: who serves which project, its shims, its socket, and
 * room for the files of a call. All of this blocks, on any thread. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_SHIM_FOLDER_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_SHIM_FOLDER_H

#include "host/layers/host_tools/grants/grant.h"
#include "runtime/system/stamps.h"

/* Within a shim folder: the one folder that a sandbox sees, and what that holds. */
#define SHIM_FOLDER_SHARED "shared"
#define SHIM_FOLDER_SHIMS "bin"
#define SHIM_FOLDER_SOCKET "socket"

/* A path for a new shim folder, which the caller frees. It does not block, and is for the loop
 * thread. */
char *shim_folder_name(void);

/* Makes the folder afresh. It counts as open until it is removed. Returns false and sets errno. */
bool shim_folder_open(const char *folder, const char *root, const char *agent);

/* Also true if that cannot be told. */
bool shim_folder_is_open(const char *folder);

/* Stamps the folder's shims, and the file that shows it to be open. */
void shim_folder_stamp(const char *folder, struct stamps *stamps);

/* Gives the shim folder a shim for each name, and no others, and sets `changed` if that took a
 * change. The names may by then be out of date, and the change may have undone one by
 * shim_folders_update. So the caller must read the grants and call this again, until nothing
 * changes.
 */
bool shim_folder_set_shims(const char *folder, const struct strings *names, bool *changed);

/* With the grants locked, after a change to those of `project`, or with NULL to the global ones:
 * brings the shims of each shim folder that it concerns up to date, and adds a description of it.
 * Returns false and sets errno if one may have been missed. */
bool shim_folders_update(const char *project, const struct grants *all, struct strings *servers);

#endif
