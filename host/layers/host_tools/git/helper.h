/* The host's end of git's remote helper and signing program. git in the sandbox speaks its usual
 * protocols to a shim, and this helper answers them with the host's git and the user's login. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_HELPER_H
#define HOST_LAYERS_HOST_TOOLS_GIT_HELPER_H

#include "host/layers/host_tools/git/permits.h"
#include "host/layers/host_tools/protocol/places.h"

/* In the permits' folder: the public key, if the user's settings hold one in place of its path. */
#define GIT_LITERAL_KEY_FILE "signing-key.pub"

#define GIT_HELPER_FLAG "--git-helper"
#define GIT_SIGNER_FLAG "--git-signer"

/* The hook through which the mirror's git hands a push over, and what that finds in its
 * environment: the permits' folder, the remote's name, its URL and git's path. */
#define GIT_HOOK_NAME "proc-receive"
#define GIT_HOOK_FOLDER "SONBAL_GIT_FOLDER"
#define GIT_HOOK_REMOTE "SONBAL_GIT_REMOTE"
#define GIT_HOOK_URL "SONBAL_GIT_URL"
#define GIT_HOOK_GIT "SONBAL_GIT"

/* Where the hook has a connection to the relay, which no command can make. */
enum { GIT_RELAY_DESCRIPTOR = 3 };

/* Each blocks, and returns the exit status. */

/* `arguments` are a private folder to make, git's path, the permits' folder, and the remote's name
 * and URL as the caller gave them. Standard input is the connection to the relay. */
int git_helper_main(char **arguments);

/* In a mirror: answers a fetch in version 2 of git's protocol. */
int git_fetch_serve(void);

int git_hook_main(void);

/* `arguments` are an unused folder, and a signer's program, format and key. It signs its input. */
int git_signer_main(char **arguments);

#endif
