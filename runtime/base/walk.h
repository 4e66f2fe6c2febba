/* Follows an absolute path name by name, as the kernel would, for those who must judge all that it
 * leads through. Where it ends would not do, since a link or a folder on the way can be swapped. */
#ifndef RUNTIME_BASE_WALK_H
#define RUNTIME_BASE_WALK_H

#include <stdbool.h>

struct path_walk {
    char *entry;  /* What the last step came to, with no link, "." or ".." before its name. */
    bool is_link; /* Then the next steps are through its target. */
    char *folder; /* Where the walk stands, and at last where the path leads; empty for the top. */
    int error;    /* The errno that ended the walk early, or 0. */

    char *pending;
    char *rest; /* Of `pending`. */
    unsigned links;
};

struct path_walk path_walk_begin(const char *path);

/* Takes one step, or returns false. A missing name counts as a folder, which it may yet become.
 * Blocks. */
bool path_walk_next(struct path_walk *walk);

void path_walk_free(struct path_walk *walk);

#endif
