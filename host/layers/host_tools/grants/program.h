/* The host's programs, and the environment that they get. All but the first function block. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_PROGRAM_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_PROGRAM_H

#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/sandbox/policy.h"
#include "runtime/system/stamps.h"

/* From now on, treats each path that the policy opens for writing as a workspace. */
void program_distrust_writable(const struct policy *policy);

/* Finds `name` in the user's PATH and then in Sonbal's, outside any workspace. Returns its path, or
 * NULL and a problem. The caller frees either. */
char *program_find(const char *name, const char *root, char **problem);

/* Stamps each place where program_find looks for `name`. */
void program_stamp(const char *name, struct stamps *stamps);

/* Checks that the absolute `path` can be run, and that neither it nor a link on the way to it is in
 * `root` or another workspace. Returns NULL, or the cause and the cure, which the caller frees. */
char *program_check(const char *path, const char *root);

/* Whether a shim of this name is one of git's two, which need a permit and no grant. */
bool program_is_for_git(const char *name);

/* Adds all that a call's environment holds, and the values that its output must not show. */
void program_environment(const struct grant *grant, const char *root, struct strings *environment,
                         struct strings *secrets);

/* Whether the way to the absolute `path` is known to enter no place that an agent can write.
 * Blocks. */
bool program_way_is_trusted(const char *path, const char *root);

#endif
