/* What the commands that show and release a project need of its git permits. Each blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_SUMMARY_H
#define HOST_LAYERS_HOST_TOOLS_GIT_SUMMARY_H

#include <jansson.h>
#include <stdbool.h>

/* The permits in force, as a new object with `remotes` and perhaps `signer`. */
json_t *git_permits_describe(const char *root);

/* Prints a line for each remote, and one for signing. */
void git_permits_print(const char *root);

/* Removes the project's own permits and mirrors. Returns false after logging. */
bool git_permits_forget(const char *root);

#endif
