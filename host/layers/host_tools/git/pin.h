/* Makes permits from the user's git settings as they are now. Later changes to a repository's
 * settings, by anyone, change no permit. For the command line, after git_use. Each fills a zeroed
 * struct, which the caller frees, and returns NULL or the cause and the cure. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PIN_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PIN_H

#include "host/layers/host_tools/git/permits.h"

/* Also prepares the remote's mirrors in the permits' `folder`. */
char *git_pin_remote(const char *root, const char *folder, const char *name,
                     struct git_remote *remote);

char *git_pin_signer(const char *root, const char *folder, struct git_signer *signer);

#endif
