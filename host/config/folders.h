/* Who runs Sonbal, and where its files are. All of it is fixed before a command starts. */
#ifndef HOST_CONFIG_FOLDERS_H
#define HOST_CONFIG_FOLDERS_H

#include "runtime/base/buffer.h"

/* The paths are absolute. */
struct folders {
    char *user;
    char *home;
    char *config; /* Where a new settings file goes. It may be missing, if nobody named it. */
    char *state;  /* It may be missing; see folders_make_state. */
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

/* Takes the two flags' values, or NULL. Returns false after logging the cause. */
bool folders_open(const char *config_flag, const char *state_flag);

const struct folders *folders(void);

/* For a command that may write the first global file, or advises it: if there is no configuration
 * folder at all, it is to be the user's own. Call it before the settings are read. */
void folders_prefer_personal(void);

/* Whether the configuration folder exists, and would not be found without SONBAL_CONFIG_DIR or
 * XDG_CONFIG_HOME. Blocks. */
bool folders_config_is_unusual(void);

/* Makes the state folder if it is missing. Returns false after logging the cause. Blocks. */
bool folders_make_state(void);

/* Each returns a string that the caller frees: the path of NAME.json in the configuration folder;
 * `text` with a leading "~" as the home folder. */
char *folders_config_file(const char *name);
char *folders_expand(const char *text);

/* As folders_expand, and then made absolute from the working folder. It is for a flag: a client's
 * settings reach us without a shell. */
char *folders_resolve(const char *name);

/* The same from the configuration folder, for a file that a connector's settings name. */
char *folders_resolve_setting(const char *name);

#endif
