/* A mirror is the bare repository from which the host's git talks to one pinned URL. Only Sonbal
 * writes its settings, and only checked objects enter it. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_MIRROR_H
#define HOST_LAYERS_HOST_TOOLS_GIT_MIRROR_H

#include "host/layers/host_tools/git/permits.h"

/* The mirror's name for its URL, which no setting of the user's is about. */
#define MIRROR_REMOTE "sonbal-pinned"

/* Where a mirror keeps what it fetched for a caller, whatever the remote calls it. */
#define MIRROR_FETCHED_REFS "refs/fetched"

/* In a helper's environment, it limits git to the URL's protocol. */
#define MIRROR_PROTOCOL_VARIABLE "GIT_ALLOW_PROTOCOL"

/* As that variable names it: "ssh", "https", "http", "git" or "file". NULL for any other. */
const char *mirror_url_protocol(const char *url);

/* `folder` is the permits'. The caller frees the path. */
char *mirror_path(const char *folder, const char *url);

/* Makes the mirror if it is missing, and replaces its settings with the keys and values in
 * `settings`, and Sonbal's own. `url` may hold a login. Returns false after logging. Blocks. */
bool mirror_prepare(const char *folder, const char *url, const char *object_format,
                    const struct strings *settings);

/* Removes the mirrors that no permit has. Blocks. */
void mirrors_prune(const char *folder, const struct git_permits *permits);

/* In a helper: makes the mirror the repository of every git that starts from now on. Returns false
 * after logging. Blocks. */
bool mirror_enter(const char *folder, const char *url);

/* The rest are for after that, and block too. */

/* Runs `git fetch` there, while no other helper does, with one refspec on each line of `refspecs`,
 * and an `option`. Returns whether it succeeded. */
bool mirror_fetch(const char *option, struct bytes refspecs);

/* Fetches the remote's refs of these names, which start with "refs/", and others of their kinds. */
bool mirror_catch_up(const struct strings *refs);

/* Whether it has the object that each line names, and all that those lead to. */
bool mirror_has_histories(struct bytes objects);

/* For after a pack was added. It does nothing while there are few. `refs` are as above. */
void mirror_merge_packs(const struct strings *refs);

/* The option with which `git index-pack` checks objects as the mirror's fetches do. The caller
 * frees it. */
char *mirror_strict_option(void);

/* The value of one of the mirror's own settings, which the caller frees; or NULL after logging. */
char *mirror_setting(const char *key, const char *otherwise);

#endif
