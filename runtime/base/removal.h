/* Removes a folder whose contents commands have chosen: of any depth, with any modes and links. */
#ifndef RUNTIME_BASE_REMOVAL_H
#define RUNTIME_BASE_REMOVAL_H

#include <stdbool.h>

/* Removes the entry `name` of the open folder `parent`, or of AT_FDCWD, with all that it holds. It
 * follows no link and enters no mount. Returns false and sets errno. Blocks. */
bool removal_remove(int parent, const char *name);

/* Removes `path` on a worker thread, if one can be had, and reports nothing. It takes `path`. */
void removal_start(char *path);

#endif
