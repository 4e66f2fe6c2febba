/* Where a path leads, even if its last parts do not exist yet. Rules are about that place, and a
 * write must replace the file there rather than a link to it. */
#ifndef RUNTIME_FILES_SPOT_H
#define RUNTIME_FILES_SPOT_H

#include "runtime/files/helper.h"

struct spot {
    /* From the root, with a slash before each name, and with no link, "." or ".." in it. */
    struct buffer path;
    size_t found; /* How much of it is the deepest folder that exists. */
    int folder;   /* That folder, opened beneath the root. */
};

/* Follows the call's path, and applies its rules to the path as spelled and as it turned out.
 * Only a listing may lead to a folder, and it has no rules. Returns false after filling in the
 * answer. Call spot_free in either case. */
bool spot_find(struct spot *spot, const struct file_call *call, int root,
               struct file_answer *answer);

/* The path from the root on. */
const char *spot_path(const struct spot *spot);

/* The path from `folder` on: one name, unless folders are missing. */
const char *spot_rest(const struct spot *spot);

/* Leaves one name after `folder`, since a folder that is missing now could be a link by the time
 * that it is used. Without `may_create`, such a folder is ENOENT. Returns false and sets errno. */
bool spot_reach(struct spot *spot, bool may_create);

void spot_free(struct spot *spot);

#endif
