/* Writes what was carried into a root's private home, where commands can have left anything. */
#ifndef HOST_LAYERS_USER_SETTINGS_PRIVATE_FILES_H
#define HOST_LAYERS_USER_SETTINGS_PRIVATE_FILES_H

#include "host/layers/user_settings/carried.h"

/* Writes each file that is missing, or whose source has changed since it was last written, and
 * removes those that the user no longer has. It keeps the settings that commands made, follows no
 * link, and stamps each file. Failures are added to the problems. The caller holds the lock of the
 * root's entry in the state folder. Blocks. */
void private_files_update(struct carried *carried);

#endif
