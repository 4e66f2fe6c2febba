/* The repository of a root that is a subfolder or a submodule, whose git folder lies outside the
 * root. Commands never see that folder. Rules open its objects and refs, and a view that is made
 * here takes the folder's place, with copies of the few other files that reading needs. */
#ifndef HOST_LAYERS_USER_SETTINGS_OUTER_REPOSITORY_H
#define HOST_LAYERS_USER_SETTINGS_OUTER_REPOSITORY_H

#include "host/layers/user_settings/carried.h"

/* All are real paths, or all are NULL. */
struct outer_repository {
    char *top;    /* Of the work tree. */
    char *own;    /* The git folder with HEAD and the index. */
    char *common; /* The one with the objects, which differs in a linked worktree. */
};

/* A .git file may be a stranger's, so only a repository that points back at it is believed. A root
 * that is itself a linked worktree has no outer repository. Blocks. */
struct outer_repository outer_repository_find(const char *root);
void outer_repository_free(struct outer_repository *repository);

/* The paths that rules must open for reading. The first is the objects. The caller frees the list.
 * Blocks. */
struct strings outer_repository_openings(const struct outer_repository *repository,
                                         const char *root);

/* Brings the view in the folder `view` up to date, and stamps what it was made from. A failure is
 * added to the problems. Blocks. */
void outer_repository_make_view(const struct outer_repository *repository, struct carried *carried,
                                const char *view);

#endif
