/* A project's private home, as the host sees it. */
#ifndef HOST_LAYERS_PROJECT_HOME_H
#define HOST_LAYERS_PROJECT_HOME_H

#include <stdbool.h>

/* Removes all that the real `root`'s private home holds. The folder itself stays, because it is the
 * record that commands could write in `root`. Returns false after logging. Blocks. */
bool home_empty(const char *root);

#endif
