/* Where a path leads, even if its last parts do not exist yet. Rules are about that place, and a
 * write must replace the file there rather than a link to it. */
#ifndef RUNTIME_FILES_RESOLVED_PATH_H
#define RUNTIME_FILES_RESOLVED_PATH_H

#include "runtime/files/operation.h"

struct resolved_path {
    /* From the root, with a slash before each name, and with no link, "." or ".." in it. */
    struct buffer path;
    size_t found; /* How much of it is the deepest folder that exists. */
    int folder;   /* That folder, opened beneath the root. */
};

/* Follows the call's path, and applies its rules to the path as spelled and as it turned out.
 * Only a listing may lead to a folder, and it has no rules. Returns false after filling in the
 * answer. Call resolved_path_free in either case. */
bool resolved_path_find(struct resolved_path *resolved, const struct file_call *call, int root,
                        struct file_answer *answer);

/* The path from the root on. */
const char *resolved_path_text(const struct resolved_path *resolved);

/* The path from `folder` on: one name, unless folders are missing. */
const char *resolved_path_rest(const struct resolved_path *resolved);

/* Leaves one name after `folder`, since a folder that is missing now could be a link by the time
 * that it is used. Without `may_create`, such a folder is ENOENT. Returns false and sets errno. */
bool resolved_path_reach(struct resolved_path *resolved, bool may_create);

void resolved_path_free(struct resolved_path *resolved);

#endif
