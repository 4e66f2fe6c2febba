/* What a shim does for gh, with the caller's rights and within the caller's workspace. */
#ifndef HOST_LAYERS_HOST_TOOLS_SHIM_ERRANDS_H
#define HOST_LAYERS_HOST_TOOLS_SHIM_ERRANDS_H

#include "runtime/base/buffer.h"

struct errands {
    int socket;
    char *root;
    char *cwd;
    bool sandboxed;
};

/* Takes one errand, and answers it. Returns false once the connection is of no more use. Blocks. */
bool errands_do_next(const struct errands *errands);

/* Each errand. It returns the status to answer with, or -1 if the connection failed. */
int errand_read(const struct errands *errands, const char *path);
int errand_place(const struct errands *errands, const char *path);
int errand_write(const struct errands *errands, const char *path, const char *if_present);
int errand_git(const struct errands *errands, const struct strings *arguments);
int errand_fetch(const struct errands *errands, const struct strings *arguments);

#endif
