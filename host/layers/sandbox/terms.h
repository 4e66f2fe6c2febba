/* What a root's sandbox is to show and hide, and which folders cannot be such a root. */
#ifndef HOST_LAYERS_SANDBOX_TERMS_H
#define HOST_LAYERS_SANDBOX_TERMS_H

#include "host/layers/sandbox/site.h"

/* Finds the user's and Sonbal's own folders, and the keys that settings name. Blocks. */
void terms_open(void);

/* Returns NULL if the real path can be a sandbox's root; otherwise why not, which the caller frees.
 */
char *terms_check_root(const char *root);

/* The value of HOME inside. */
const char *terms_home(void);

/* Returns false if the rules are more than a keeper can be sent. */
bool terms_add(const struct site *site, struct confinement *confinement);

#endif
