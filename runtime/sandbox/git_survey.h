/* Finds every folder that git could take settings from, among those that commands can reach. */
#ifndef RUNTIME_SANDBOX_GIT_SURVEY_H
#define RUNTIME_SANDBOX_GIT_SURVEY_H

#include "runtime/sandbox/git_places.h"

/* Each list is of real paths, sorted and without repeats. A zeroed one is empty. */
struct git_survey {
    /* The git folders that commands can write. Those in `bare` belong to no work tree, and may be
     * files that the project tracks, as test fixtures are. */
    struct strings in_use;
    struct strings bare;
    struct strings read_only;
    /* Each `.git` that leads to where commands write unwatched: a private home, or through /proc,
     * which leads elsewhere for each process. */
    struct strings stray;
};

void git_survey_take(const struct git_places *places, struct git_survey *survey);
void git_survey_free(struct git_survey *survey);

#endif
