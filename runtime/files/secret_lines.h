/* Tells from the lines of a file with a secret's name what in it is no secret. */
#ifndef RUNTIME_FILES_SECRET_LINES_H
#define RUNTIME_FILES_SECRET_LINES_H

#include "runtime/base/buffer.h"

/* Appends the text of an .npmrc, .yarnrc or .yarnrc.yml to `kept`, without the lines that give a
 * token, a password or a key, even in a comment, and without the user and password of any URL. A
 * line whose value only names a variable, as ${NPM_TOKEN} does, stays. Returns whether anything was
 * left out. Text that has a NUL, as UTF-16 does, is left out whole. */
bool secret_lines_remove(struct bytes text, struct buffer *kept);

/* Whether the text is PEM with nothing in it but certificates and public keys. */
bool secret_is_public(struct bytes text);

#endif
