/* Finds a project's servers without the state folder, which can be deleted or differ between
 * processes. Each server listens on an abstract Unix socket that is named after its user and root.
 * Nothing is said on it: the kernel tells whoever connects which process listens. */
#ifndef HOST_LAYERS_SANDBOX_BEACON_H
#define HOST_LAYERS_SANDBOX_BEACON_H

#include <stddef.h>
#include <sys/types.h>

enum { BEACONS_MAX = 64 };

/* Starts listening until the process exits. A failure is no fault, since the record remains. */
void beacon_start(const char *root);

/* Fills `pids` with this user's servers of the real path `root`, and returns their number. */
size_t beacon_find(const char *root, pid_t pids[BEACONS_MAX]);

#endif
