/* What has to be in place before bubblewrap can make a layout's mounts. */
#ifndef RUNTIME_SANDBOX_POINTS_H
#define RUNTIME_SANDBOX_POINTS_H

#include "runtime/sandbox/layout.h"

/* Makes the mount points and links that lie in private folders, where commands may have left
 * anything in their way. Gives up on the sandbox if it cannot. */
void points_prepare(const struct layout *layout);

#endif
