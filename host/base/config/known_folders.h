/* The record of folders that an environment variable has led to. Some clients start a server
 * without the user's variables, and that server reads the record to find the same policy. The file
 * is folders.json in the default state folder, whose path depends on the home folder alone. All of
 * this blocks. */
#ifndef HOST_BASE_CONFIG_KNOWN_FOLDERS_H
#define HOST_BASE_CONFIG_KNOWN_FOLDERS_H

#include <stdbool.h>
#include <stddef.h>

enum { KNOWN_FOLDERS_MAX = 32 };

enum folder_variable {
    VARIABLE_XDG_CONFIG,
    VARIABLE_XDG_STATE,
    VARIABLE_SONBAL_CONFIG,
    VARIABLE_SONBAL_STATE,
    VARIABLE_COUNT,
};

extern const char *const folder_variable_names[VARIABLE_COUNT];

struct known_folder {
    enum folder_variable variable;
    char *path;
    bool existed; /* Whether the folder was there when the variable last led to it. */
};

struct known_folders {
    struct known_folder items[KNOWN_FOLDERS_MAX]; /* The oldest is first. */
    size_t count;
};

/* Reads the record at `record`, which may be missing. Returns NULL, or a problem that the caller
 * frees. Call known_folders_free in either case. */
char *known_folders_read(const char *record, struct known_folders *known);
void known_folders_free(struct known_folders *known);

/* Records that `variable` leads to `folder`, and forgets that variable's other folders if they no
 * longer exist. It writes only if that changes the record, and logs a warning if it cannot. */
void known_folders_add(const char *record, enum folder_variable variable, const char *folder);

#endif
