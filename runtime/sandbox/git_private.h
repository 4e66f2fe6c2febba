/* The copies of a guarded repository's settings and hooks that commands see in place of the user's.
 * They are in the root's store, so they last, and nothing in them ever goes back. Each function
 * records a failure if it cannot do its job, and has the path cache notice the next change. */
#ifndef RUNTIME_SANDBOX_GIT_PRIVATE_H
#define RUNTIME_SANDBOX_GIT_PRIVATE_H

#include "runtime/base/buffer.h"

/* Commands get the folder GIT_PRIVATE_SETTINGS in `copy`. Beside it is what was last taken from the
 * user, so that only the keys which the user has changed since then replace a command's values. */
#define GIT_PRIVATE_SETTINGS "settings"

/* Brings the user's settings `pairs`, less their credentials, into the private file `name`. Fills
 * the empty `own` with the settings of that file which are not the user's; a removed key has an
 * empty value. Without `is_in_use`, a lock on the file is one that a killed command has left. */
void git_private_update(const char *copy, const char *name, const struct strings *pairs,
                        bool is_in_use, struct strings *own);

/* Copies the files of the user's `folder` that are missing from `copy`, or are newer. */
void git_private_copy_hooks(const char *folder, const char *copy);

/* If the settings have credentials, returns the path of a file in `store` that has the rest. The
 * caller frees it. */
char *git_private_without_logins(const char *store, const struct strings *pairs);

#endif
