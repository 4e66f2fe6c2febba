/* The variables that put a project's own programs first. Commands can write to the folders that
 * they name, so only sandboxed work may get them. */
#ifndef HOST_LAYERS_PROJECT_ENVIRONMENT_H
#define HOST_LAYERS_PROJECT_ENVIRONMENT_H

#include "runtime/base/buffer.h"

#define ENVIRONMENT_FOLDER ".sonbal/env"
#define ENVIRONMENT_VENV ENVIRONMENT_FOLDER "/venv"

/* Returns false after logging, if the project has programs that PATH cannot name. Blocks. */
bool environment_check_root(const char *root);

/* NAME=value for the real path `root`, with the settings loaded. The caller frees them. Blocks. */
struct strings environment_of_project(const char *root);

#endif
