/* One reading of the user's settings, and the files that it makes for a root's private home. All of
 * it blocks, and a worker thread may use it. */
#ifndef HOST_LAYERS_USER_SETTINGS_CARRIED_H
#define HOST_LAYERS_USER_SETTINGS_CARRIED_H

#include "host/layers/sandbox/policy.h"
#include "host/layers/user_settings/entries.h"
#include "runtime/system/stamps.h"

/* In the private home: the files that have no usual place there. */
#define CARRIED_FOLDER ".config/sonbal-carried"

enum { CARRIED_BYTES_MAX = 1024 * 1024 };

struct carried_file {
    char *name; /* From the home folder. */
    char *text;
    enum syntax syntax;
};

struct carried {
    char *root;
    struct strings readable; /* What the policy's allow rules name, for reading or writing. */
    struct strings writable;

    struct strings variables; /* As shell_variables gives them. */
    struct stamps stamps;     /* Of all that was looked at. */
    struct strings stamped;

    struct carried_file *files;
    size_t file_count;
    struct strings logins;          /* Each that was left out, as "NAME in FILE". */
    struct strings login_users;     /* Beside each, the programs that use it, as "npm|pnpm". */
    struct strings workspaces;      /* What to say of each workspace above the root. */
    struct strings workspace_users; /* As login_users. */
    struct strings git_folders;     /* Folders of hooks and templates that git's settings name. */
    char *pnpm_store;               /* If the user's lies outside their home and the root. */
    struct strings problems;        /* What could not be carried, and the cure. */
};

/* Copies what it needs, and does not block. */
struct carried carried_prepare(const char *root, const struct policy *policy);

/* Reads all of the user's settings. */
void carried_read_all(struct carried *carried);
void carried_free(struct carried *carried);

/* The rest is for the readers of each program's settings. */

/* Stamps the absolute `path`, and returns whether anything is there. */
bool carried_look(struct carried *carried, const char *path);

/* The text of one of the user's files, which the caller frees, or NULL if there is none. */
char *carried_read(struct carried *carried, const char *path);

/* Whether the commands of any root could have changed what is at the absolute `path`. */
bool carried_is_exposed(const struct carried *carried, const char *path);

/* Takes the text. */
void carried_add_file(struct carried *carried, const char *name, char *text, enum syntax syntax);

void carried_add_login(struct carried *carried, const char *name, const char *source,
                       const char *users);

#endif
