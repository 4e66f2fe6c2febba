/* The lock files that pin a project's packages, and the tool that installs from each. */
#ifndef HOST_LAYERS_PROJECT_LOCK_H
#define HOST_LAYERS_PROJECT_LOCK_H

#include "host/layers/project/kind.h"

struct lock_format {
    enum kind kind;
    bool needs_venv;     /* The script installs into an existing virtual environment. */
    const char *pattern; /* Of the file's name. */
    const char *tool;
    /* A shell script that installs what the file pins, and never changes it. NULL if the
     * tool makes an environment that commands would not use. */
    const char *script;
};

struct lock {
    const struct lock_format *format; /* NULL if the folder has no lock file of that kind. */
    char *name;
    int error; /* The errno if the folder could not be listed, so that nothing is known. */
};

/* The lock file that governs one kind in `folder`. Among several, it is that of the tool which
 * package.json names, or else the one that is least likely to be an export or a leftover. The
 * caller frees the name. Blocks. */
struct lock lock_find(enum kind kind, const char *folder);

/* The path of a lock file above `root` in the same repository, as a workspace of several packages
 * keeps one, or NULL. The caller frees it. Blocks. */
char *lock_find_above(enum kind kind, const char *root);

#endif
