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

/* What a push is about. The relay's socket is one that no command can make. */
struct git_push_call {
    const char *quarantine; /* A private folder to make, for objects that are not yet accepted. */
    const char *permits_folder;
    const char *remote_name;
    const char *url;
    int relay;
};

/* Each blocks, and returns the exit status. */

/* `arguments` are a private folder to make, git's path, the permits' folder, and the remote's name
 * and URL as the caller gave them. Standard input is the connection to the relay. */
int git_helper_main(char **arguments);

/* In a mirror: answers a fetch in version 2 of git's protocol. */
int git_fetch_serve(void);

/* In a mirror: answers a push, as git-receive-pack(1) does. */
int git_push_serve(const struct git_push_call *call);

/* `arguments` are an unused folder, and a signer's program, format and key. It signs its input. */
int git_signer_main(char **arguments);

#endif
