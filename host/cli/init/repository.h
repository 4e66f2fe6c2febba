/* The steps of `sonbal init` that concern the project's repository. */
#ifndef HOST_CLI_INIT_REPOSITORY_H
#define HOST_CLI_INIT_REPOSITORY_H

#include "host/cli/init/setup.h"
#include "host/core/work/work.h"

/* Offers the history of the repository, if the root is a subfolder or a submodule of one. Returns
 * false after logging. Blocks. */
bool repository_offer(const struct setup *setup);

/* Warns of each dotenv file that git tracks, since commands can read its history. It needs a
 * working sandbox. Blocks. */
bool repository_warn_of_secrets(const struct setup *setup);

#endif
