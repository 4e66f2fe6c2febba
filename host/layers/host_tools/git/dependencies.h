/* The files that the host's git loads or runs to reach a remote. They are found when the remote is
 * allowed, and checked then and at each call, since a later rule or workspace can open one to
 * commands. In a list of them, a folder that ends in a slash stands for its entries too. All of
 * this blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_DEPENDENCIES_H
#define HOST_LAYERS_HOST_TOOLS_GIT_DEPENDENCIES_H

#include "host/layers/host_tools/git/host_settings.h"
#include "host/layers/host_tools/git/permits.h"

/* Adds the files that the settings came from, and those that they always include. */
void dependencies_add_settings(const struct host_settings *settings, struct strings *paths);

/* Adds the existing paths that a setting's value or shell line names. Returns false if it names
 * one, existing or not, that commands in `root` can write. */
bool dependencies_add_named(const char *value, const char *root, struct strings *paths);

/* Adds the folders, settings and hooks of the repository that git finds at the absolute `url`.
 * Returns NULL, or a problem, which the caller frees. */
char *dependencies_add_local_remote(const char *url, const char *root, struct strings *paths);

/* Returns NULL if commands in `root` can write none of them, or a problem, which the caller frees.
 */
char *dependencies_check(const struct strings *paths, const char *root);

/* The same for a signer's program and key. */
char *dependencies_check_signer(const struct git_signer *signer, const char *root);

#endif
