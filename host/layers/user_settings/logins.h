/* Tells the logins in a program's settings from the rest. These are pure functions. */
#ifndef HOST_LAYERS_USER_SETTINGS_LOGINS_H
#define HOST_LAYERS_USER_SETTINGS_LOGINS_H

#include "runtime/base/buffer.h"

/* Whether a setting of this name is a token, a password or the user name that goes with one. */
bool logins_include_key(const char *key);

/* The text without the parts of its URLs that can be a login: the user and password, the query, and
 * a token in the path. Adds the host of each such URL to `hosts`, which may be NULL. The caller
 * frees the text. */
char *logins_remove_from_urls(const char *text, struct strings *hosts);

#endif
