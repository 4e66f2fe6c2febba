/* How a guarded git folder keeps its settings on the host, and the way back to git's own layout.
 *
 * A mount over a file is lost when the host renames another file over it, which is how git saves
 * its settings. A mount over a folder is not. git follows a symbolic link before it locks a file,
 * so each file of settings moves into a folder and leaves a link:
 *
 *     config          -> sonbal/config
 *     config.worktree -> sonbal/config.worktree
 *     commondir          "./", where git then behaves as it does without that file
 *
 * Only a name that exists can be mounted over, which is the reason for the last two.
 *
 * `folder` is always an open git folder. Commands may be changing it, so no link is followed. Each
 * function blocks, and one that fails returns false and sets errno. */
#ifndef RUNTIME_GIT_FOLDER_H
#define RUNTIME_GIT_FOLDER_H

#include "runtime/base/secret.h"
#include "runtime/git/config.h"

#include <sys/types.h>

#define GIT_SETTINGS_FOLDER "sonbal"
#define GIT_OWN_COMMONDIR "./\n"

/* Starts the name of what is about to be renamed into place. Undo records no such name. */
#define GIT_DRAFT_PREFIX ".sonbal-draft-"

/* A linked worktree's git folder has only the first. */
enum { GIT_SETTINGS_FILE_COUNT = 2 };
extern const char *const git_settings_files[GIT_SETTINGS_FILE_COUNT];

/* Writes a new file with a random name, which it gives in `draft`. */
bool git_file_draft(int folder, struct bytes text, mode_t mode, struct secret *draft);

/* Replaces `name` in one step, with text or with settings. */
bool git_file_replace(int folder, const char *name, struct bytes text, mode_t mode);
bool git_file_save(int folder, const char *name, const struct strings *pairs, mode_t mode);

/* Whether `name` is a regular file with exactly this text, or a link with exactly this target. */
bool git_file_holds(int folder, const char *name, const char *text);
bool git_link_holds(int folder, const char *name, const char *target);

/* Takes and drops the lock that git takes to change `name`. */
bool git_file_lock(int folder, const char *name);
void git_file_unlock(int folder, const char *name);

/* Whether `name` is the link into the settings folder. */
bool git_folder_is_linked(int folder, const char *name);

/* Opens the settings folder, or gives -1. */
int git_folder_open_settings(int folder);

/* Replaces `name` with that link, and moves nothing. */
bool git_folder_put_link(int folder, const char *name);

/* Moves `name` into the settings folder, or starts an empty file there, and leaves the link. */
bool git_folder_link(int folder, const char *name);

/* Undoes all of the above. A folder that was never guarded stays as it is. */
bool git_folder_restore(int folder);

#endif
