/* Mounts that are made on the host's paths before bubblewrap starts, in a mount namespace of this
 * launch's own. Its recursive binds carry them into the sandbox, locked in place. */
#ifndef RUNTIME_SANDBOX_GRAFT_H
#define RUNTIME_SANDBOX_GRAFT_H

#include "runtime/sandbox/layout.h"

/* Makes each mount of a finished layout that can be made so, and marks it as grafted. The others
 * are left to bubblewrap, which is at `program`. Gives up on the sandbox if it cannot make a
 * MOUNT_HELD, because bubblewrap would follow that link. */
void graft_mounts(struct layout *layout, const char *program);

#endif
