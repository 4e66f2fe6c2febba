/* The last contents of a project's policy file that no command can have written.
 *
 * Commands see an existing .sonbal folder read-only, so its files are the user's. But once the user
 * removes the folder, as `git clean` or `git switch` may, a command can make a new one. Sonbal
 * therefore records which folder it trusts, with the file's text, in policies/ in the state folder.
 * A file in any other folder cannot replace that text until `sonbal init` has run.
 *
 * A record is JSON: {"version": 1, "project": ID, "folder": ID, "text": TEXT}. All of this blocks.
 */
#ifndef HOST_LAYERS_SANDBOX_TRUSTED_COPY_H
#define HOST_LAYERS_SANDBOX_TRUSTED_COPY_H

#include "runtime/base/buffer.h"
#include "runtime/system/stamps.h"

#include <sys/types.h>

enum { TRUSTED_COPY_VERSION = 1, FOLDER_ID_BYTES = 48 };

/* Which .sonbal folder, in which project folder. An id is the inode's generation and number, but
 * not the device's number, which can change at a reboot. Empty ids stand for no folder. */
struct policy_origin {
    char project[FOLDER_ID_BYTES];
    char folder[FOLDER_ID_BYTES];
};

/* Takes the open .sonbal folder. Returns false and sets errno. */
bool policy_origin_find(int folder, struct policy_origin *origin);

/* A zeroed one stands for no copy. */
struct trusted_copy {
    struct policy_origin origin;
    struct buffer text;
    bool unsaved; /* The last try to write its record failed. */
};

/* In these, `path` is the policy file's. Loading leaves `copy` alone if there is no record. It
 * returns NULL, or the cause and the cure, which the caller frees. */
char *trusted_copy_load(const char *path, struct trusted_copy *copy);
void trusted_copy_stamp(const char *path, struct stamps *stamps);
bool trusted_copy_is_saved(const char *path);
bool trusted_copy_save(const char *path, const struct policy_origin *origin, struct bytes text);
void trusted_copy_forget(const char *path);

/* Whether the copy stands in place of a file that was found at `origin`. */
bool trusted_copy_overrides(const struct trusted_copy *copy, const struct policy_origin *origin);

/* For `sonbal init`: trusts the root's .sonbal folder from now on, after putting the trusted text
 * back in it. A file that differs is kept as NAME.found. Returns false after logging. */
bool trusted_copies_restore(const char *root);

/* For `sonbal release`. */
void trusted_copies_forget(const char *root);

#endif
