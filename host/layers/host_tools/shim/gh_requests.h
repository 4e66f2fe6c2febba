/* What a shim does for gh, with the caller's rights and within the caller's workspace. */
#ifndef HOST_LAYERS_HOST_TOOLS_SHIM_GH_REQUESTS_H
#define HOST_LAYERS_HOST_TOOLS_SHIM_GH_REQUESTS_H

#include "runtime/base/buffer.h"

struct gh_requests {
    int socket;
    char *root;
    char *cwd;
    bool sandboxed;
};

/* Takes one request from gh, and answers it. Returns false once the connection is of no more use.
 * Blocks. */
bool gh_requests_do_next(const struct gh_requests *gh_requests);

/* Each request from gh. It returns the status to answer with, or -1 if the connection failed. */
int gh_request_read(const struct gh_requests *gh_requests, const char *path);
int gh_request_place(const struct gh_requests *gh_requests, const char *path);
int gh_request_write(const struct gh_requests *gh_requests, const char *path,
                     const char *if_present);
int gh_request_git(const struct gh_requests *gh_requests, const struct strings *arguments);
int gh_request_fetch(const struct gh_requests *gh_requests, const struct strings *arguments);

#endif
