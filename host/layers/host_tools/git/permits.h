/* What the user lets the host's git do for one project: `sonbal allow --git` and `--sign`. It is
 * permits.json in the project's folder under git/ in the state folder, beside the mirrors. All of
 * this blocks, on any thread. A problem is the cause and the cure, which the caller frees. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PERMITS_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PERMITS_H

#include "runtime/base/buffer.h"

#include <jansson.h>

/* In place of a root, for what holds in every project. */
#define GIT_EVERY_PROJECT "/"

enum { GIT_REMOTES_MAX = 32 };

/* Its first URL is the one to fetch from, and the rest are pushed to. None holds a password. */
struct git_remote {
    char *name;
    char *repository; /* The real path of the git folder whose remote this is. */
    struct strings urls;
    struct strings spellings;    /* For each URL, what git's settings say before any rewriting. */
    struct strings branches;     /* Patterns of those that may be pushed without a question. */
    struct strings dependencies; /* As dependencies.h describes them. */
};

/* Without a format, nothing is signed. */
struct git_signer {
    char *format;
    char *program;
    char *key; /* Its name or path, as user.signingKey gives it. */
};

/* Owns its members. A zeroed one permits nothing. */
struct git_permits {
    struct git_remote remotes[GIT_REMOTES_MAX];
    size_t remote_count;
    struct git_signer signer;
};

/* The caller frees it. It may be missing. */
char *git_permits_folder(const char *root);
char *git_permits_path(const char *folder);

/* Fills a zeroed one. Returns NULL or a problem; call git_permits_free in either case. */
char *git_permits_load(const char *folder, struct git_permits *permits);

/* The same for a root, with the signer of every project if it has none of its own. */
char *git_permits_in_force(const char *root, struct git_permits *permits);

char *git_permits_save(const char *folder, const struct git_permits *permits);

/* The stored form, as a new reference. NULL if some of its text is not UTF-8. */
json_t *git_permits_to_json(const struct git_permits *permits);

struct git_remote *git_permits_find(struct git_permits *permits, const char *name);

/* Each leaves it zeroed. */
void git_remote_free(struct git_remote *remote);
void git_signer_free(struct git_signer *signer);
void git_permits_free(struct git_permits *permits);

#endif
