/* Finds a connector's shared object, checks it, and loads it. */
#ifndef HOST_CORE_CONNECTORS_LIBRARY_H
#define HOST_CORE_CONNECTORS_LIBRARY_H

#include <sonbal/connector.h>

struct library {
    char *path;
    void *handle;
    struct sonbal_connector descriptor; /* A copy, with zero for what an older one lacks. */
};

/* The folder of the shipped connectors, which the caller frees. */
char *library_folder(void);

/* Where library_open looks for `wanted`, which the caller frees. */
char *library_path(const char *wanted);

/* `wanted` is a name, or a path if it has a slash or ends in ".so". Returns NULL, or the cause and
 * the cure, which the caller frees. Call library_close in either case. Blocks. */
char *library_open(struct library *library, const char *wanted);

void library_close(struct library *library);

#endif
