/* The user's name and email address, for the commits that commands make. */
#ifndef RUNTIME_SANDBOX_GIT_IDENTITY_H
#define RUNTIME_SANDBOX_GIT_IDENTITY_H

/* Asks the host's git for them, and writes them to a private home that has no .gitconfig yet. */
void git_seed_identity(const char *home, const char *root, char *const *environment);

#endif
