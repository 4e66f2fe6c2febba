/* What must be open for one of the user's programs to run in a sandbox. Both functions block. */
#ifndef HOST_LAYERS_PROJECT_PROGRAM_FILES_H
#define HOST_LAYERS_PROJECT_PROGRAM_FILES_H

#include "host/layers/user_settings/carried.h"

/* Adds `path` to `needs`, unless every sandbox shows it, a path there already covers it, commands
 * could have chosen where it leads, or it holds a home or a login. Returns whether it is covered.
 */
bool program_files_add(const struct carried *user, const char *path, struct strings *needs);

/* Adds what the program at the absolute `path` needs, through its links, its interpreter and the
 * program that it hands over to, if it is a script. That is each one's installation if it has a
 * folder to itself, and otherwise its file alone. */
void program_files_follow(const struct carried *user, const char *path, struct strings *needs);

#endif
