/* gh never touches the workspace. A helper starts it in a private folder, and has the caller read
 * its file arguments, write its downloads and run its git, all with the caller's own rights. */
#ifndef HOST_LAYERS_HOST_TOOLS_GH_HELPER_H
#define HOST_LAYERS_HOST_TOOLS_GH_HELPER_H

#define GH_HELPER_FLAG "--gh-helper"

/* In gh's environment: the private folder, and (if set) that git may fetch with the user's login.
 */
#define GH_STAGE_VARIABLE "SONBAL_GH_STAGE"
#define GH_FETCH_VARIABLE "SONBAL_GH_FETCH"

/* From the shim to the server: what the caller's git prints of its remotes, and of the default
 * among them. In gh's environment: the two answers that gh's git gives in its place. */
#define GH_REMOTES_VARIABLE "SONBAL_GH_REMOTES"
#define GH_RESOLVED_VARIABLE "SONBAL_GH_RESOLVED"
enum { GH_REMOTES_BYTES_MAX = 32 * 1024 };

/* gh is given this name for a worktree, and its git puts back the caller's path from the variable.
 */
#define GH_WORKTREE_NAME "sonbal-worktree"
#define GH_WORKTREE_VARIABLE "SONBAL_GH_WORKTREE"

/* Where gh, and so the git that it starts, has the caller's connection. */
enum { GH_REQUESTS_DESCRIPTOR = 3 };

/* `arguments` are the private folder, gh's path and gh's arguments. Standard input is the caller's
 * connection. Returns the exit status. */
int gh_helper_main(char **arguments);

/* What gh finds as `git`. `arguments` are those after the name. Returns the exit status. */
int gh_git_main(char **arguments);

/* In the shim, before the call: sets GH_REMOTES_VARIABLE, which then goes to the server with the
 * caller's other variables. The server learns from it which repository gh would act on. Blocks. */
void gh_report_remotes(void);

#endif
