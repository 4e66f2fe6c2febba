/* Guards one of the user's repositories: gives it the layout of runtime/git/folder.h, keeps its
 * private copies current, and lists all that its settings make git load. */
#ifndef RUNTIME_SANDBOX_GIT_PROTECT_H
#define RUNTIME_SANDBOX_GIT_PROTECT_H

#include "runtime/sandbox/git_disarm.h"
#include "runtime/sandbox/git_needs.h"

#include <time.h>

struct git_repository {
    const char *path; /* The git folder's real path. */
    int folder;
    char identity[64]; /* The same after a move, and never that of a later folder. */
};

/* One look at all of a root's repositories. */
struct git_round {
    const char *store;
    bool is_idle; /* No command has run since the last round, so every change is the user's. */
    struct timespec since; /* No later than when commands began to run. */
    struct git_disarming disarming;
    struct strings users_hooks; /* Each relative core.hooksPath of the global settings. */
    struct strings record;      /* As it was; see runtime/git/record.h. */
    struct strings new_record;  /* As it is to be. */
    struct git_needs needs;
    struct strings own_settings; /* Pairs of a key and a value that hold only inside. */
};

/* Whether its own files of settings have a credential. It follows no link that a command made. */
bool git_has_logins(const struct git_repository *repository);

/* While no command runs: moves its settings behind links. If that cannot be done, git_protect makes
 * the files read-only instead. */
void git_adopt(const struct git_repository *repository);

/* Comes first in a round. Protects what the user's global settings load from where commands can
 * write, and sets `users_hooks` and the disarming's `relative_hooks`. */
void git_protect_global(struct git_round *round);

void git_protect(struct git_round *round, const struct git_repository *repository);

/* For one that is not guarded: only keeps its credentials from commands. */
void git_hide_logins(struct git_round *round, const struct git_repository *repository);

#endif
