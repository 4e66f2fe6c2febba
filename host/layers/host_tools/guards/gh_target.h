/* Which repositories a line of gh writes to. These are pure functions. A repository is written as
 * HOST/OWNER/NAME in lower case, so that two spellings of one compare equal. */
#ifndef HOST_LAYERS_HOST_TOOLS_GUARDS_GH_TARGET_H
#define HOST_LAYERS_HOST_TOOLS_GUARDS_GH_TARGET_H

#include "host/layers/host_tools/guards/gh.h"

#define GH_DEFAULT_HOST "github.com"

/* A line that writes to more places than this asks. */
enum { GH_TARGETS_MAX = 16 };

/* Each returns a repository, which the caller frees, or NULL if the text does not plainly name one.
 * gh_repository_of_remote reads a URL, or git's short form for ssh. gh_repository_of_name also
 * reads [HOST/]OWNER/NAME, where `host` is the default. gh_repository_of_page reads the URL of
 * something in a repository, such as an issue. */
char *gh_repository_of_remote(const char *address);
char *gh_repository_of_name(const char *text, const char *host);
char *gh_repository_of_page(const char *address);

/* Where gh acts when its arguments do not say. */
struct gh_defaults {
    const char *host;
    const char *repository; /* NULL if there is none, and gh then fails if it needs one. */
};

/* Adds each place that the line writes to. A place that is not known to be a repository is added as
 * a description, which has a space in it and so equals no repository. */
void gh_list_targets(const struct gh_line *line, const struct gh_defaults *defaults,
                     struct strings *targets);

#endif
