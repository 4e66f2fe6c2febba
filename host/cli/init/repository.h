/* Asks git about a project's repository, from inside the sandbox. */
#ifndef HOST_CLI_INIT_REPOSITORY_H
#define HOST_CLI_INIT_REPOSITORY_H

#include "host/cli/init/setup.h"
#include "host/core/work/work.h"

/* Runs git with the NULL-terminated `words`, in the sandbox, since a repository's settings can make
 * it run anything. Returns the settled work with its output, which the caller releases. Blocks. */
struct work *repository_run_git(struct workspace *workspace, const char *const *words);

/* Offers the history of the repository, if the root is a subfolder or a submodule of one. Returns
 * false after logging. Blocks. */
bool repository_offer(const struct setup *setup);

/* Warns of each dotenv file that git tracks, since commands can read its history. It needs a
 * working sandbox. Blocks. */
bool repository_warn_of_secrets(const struct setup *setup);

#endif
