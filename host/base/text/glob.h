/* Globs for choosing files, as in a .gitignore, with {a,b} besides. These are pure functions. */
#ifndef HOST_BASE_TEXT_GLOB_H
#define HOST_BASE_TEXT_GLOB_H

#include "runtime/base/buffer.h"

enum { GLOB_ALTERNATIVES_MAX = 64 };

/* Adds the glob once for each choice that its braces allow. Returns NULL, or a literal that says
 * what is wrong with it. The caller frees the list in either case. */
const char *glob_expand(const char *glob, struct strings *alternatives);

/* Whether a relative path fits one alternative. One without a slash is for the last name alone. In
 * any other, a name that is `**` fits any number of names. */
bool glob_fits(const char *alternative, const char *path);

#endif
