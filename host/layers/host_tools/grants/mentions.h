/* Finds the parts of an argument that a program might open as a file. This is a pure function. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_MENTIONS_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_MENTIONS_H

#include "runtime/base/buffer.h"

/* Adds the argument itself, and each path that it may hold: as in --flag=PATH, -fPATH, @PATH,
 * KEY=PATH, a list, a quoted string or a file: URL. The rest of a network URL is left out. A part
 * that starts with `root` is not split within that. Returns false if `paths` would grow too long.
 */
bool mentions_find(const char *argument, const char *root, struct strings *paths);

#endif
