/* Toolchains that a version manager keeps in the user's home, which a sandbox does not show. */
#ifndef HOST_LAYERS_PROJECT_TOOLCHAIN_H
#define HOST_LAYERS_PROJECT_TOOLCHAIN_H

#include "host/layers/project/kind.h"

struct toolchain {
    char *programs;         /* The folder for PATH; NULL if there is no such toolchain. */
    struct strings folders; /* What commands must be able to read. No login is kept in these. */
    char *warning;          /* NULL unless the project asks for a version that is not installed. */
};

/* Finds the user's toolchain for one kind, in the version that the project at `root` asks for if
 * that is installed. Reads files, and runs nothing. Blocks. */
struct toolchain toolchain_find(enum kind kind, const char *root);

void toolchain_free(struct toolchain *toolchain);

#endif
