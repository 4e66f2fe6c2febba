/* Who runs Sonbal, and where its files are. All of it is fixed before a command starts. */
#ifndef HOST_BASE_CONFIG_FOLDERS_H
#define HOST_BASE_CONFIG_FOLDERS_H

#include "runtime/base/buffer.h"

/* The paths are absolute. */
struct folders {
    char *user;
    char *home;
    char *config; /* Where a new settings file goes. It may be missing, if nobody named it. */
    char *state;  /* It may be missing; see folders_make_state. */
    char *homes;  /* In `state`: the private homes of the roots. */
    char *working;
    /* Whether a flag or a SONBAL_ variable named the folder. If not, a server finds the same folder
     * without any of this process's variables. */
    bool config_is_named;
    bool state_is_named;
    /* Where each settings file is looked for, in order: `config`, the user's other configuration
     * folders, and the system's. Any may be missing. A named folder that is not one of the user's
     * usual ones stands alone. */
    struct strings searched;
    /* Every folder from which this process, or one started with other variables, would take
     * settings or state. A sandbox must keep commands out of them all. */
    struct strings all_config;
    struct strings all_state;
};

/* Takes the two flags' values, or NULL. Returns false after logging the cause. Blocks. */
bool folders_open(const char *config_flag, const char *state_flag);

const struct folders *folders(void);

/* Stops searching the folders that are missing now, so that making one later supplies no settings.
 * If all are missing, the last stays. Blocks. */
void folders_search_existing(void);

/* Makes the state folder if it is missing. Returns false after logging the cause. Blocks. */
bool folders_make_state(void);

/* The path of the entry that stands for the real `path` in the state folder's subfolder `kind`.
 * The caller frees it. */
char *folders_state_entry(const char *kind, const char *path);

/* The path of NAME.json in the first searched folder that has one, or else in `config`. The caller
 * frees it. Blocks. */
char *folders_config_file(const char *name);

/* Where to save a changed NAME.json: the file in force if this user can replace it, or else its
 * place in `config`. A file there overrides the one in force, so it must start as a copy of that.
 * The caller frees the path. Blocks. */
char *folders_writable_config_file(const char *name);

/* Returns `text` with a leading "~" as the home folder. The caller frees it. */
char *folders_expand(const char *text);

/* As folders_expand, and then made absolute from the working folder. It is for a flag: a client's
 * settings reach us without a shell. */
char *folders_resolve(const char *name);

/* The same from the folder of the settings file `file`, for a path that those settings give. */
char *folders_resolve_setting(const char *file, const char *name);

#endif
