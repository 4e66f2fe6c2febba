/* The places that no sandbox may have as its root, or have opened to it: homes, logins, Sonbal's
 * own files, and what runs outside as the user. */
#ifndef HOST_LAYERS_SANDBOX_SENSITIVE_H
#define HOST_LAYERS_SANDBOX_SENSITIVE_H

#include <stdbool.h>

/* Finds where they really are. Blocks. */
void sensitive_open(void);

/* Returns NULL if the real path can be a sandbox's root; otherwise why not, which the caller frees.
 */
char *sensitive_check_root(const char *root);

/* The same for a real path that `sonbal allow` is to open. The text does not name it. Blocks. */
char *sensitive_check_opening(const char *path, bool for_writing);

/* Whether the real path lies in a place for logins, or among Sonbal's own files and keys. */
bool sensitive_holds_secrets(const char *path);

#endif
