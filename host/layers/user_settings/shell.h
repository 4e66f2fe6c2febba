/* The variables of the user's shell that choose toolchains and registries. A client often starts
 * the server without them, so `sonbal init` records them for the project. All of it blocks. */
#ifndef HOST_LAYERS_USER_SETTINGS_SHELL_H
#define HOST_LAYERS_USER_SETTINGS_SHELL_H

#include "runtime/base/buffer.h"

/* The path of `name` in the state folder's entry for the real path `root`, or with NULL, of that
 * entry. All that this layer stores for a root is there. The caller frees it. */
char *shell_state_path(const char *root, const char *name);

/* Records this process's variables, without any login. Returns false after logging. */
bool shell_record(const char *root);

/* NAME=value for each recorded variable, or this process's own value where it has one. PATH has the
 * recorded folders, after those of this process that are new. The caller frees the list. */
struct strings shell_variables(const char *root);

/* Whether commands get this NAME=value. The other variables only say where the user's files are. */
bool shell_variable_is_passed(const char *variable);

/* The value of `name`, or an empty text. */
const char *shell_value(const struct strings *variables, const char *name);

/* The absolute path that the variable `name` has, or else `fallback` under the home folder. The
 * name may be NULL. The caller frees it. */
char *shell_folder(const struct strings *variables, const char *name, const char *fallback);

/* The absolute folders of a PATH, each once and without a last slash. The caller frees the list. */
struct strings shell_split_path(const char *path);

/* Removes all that is stored for the root. Returns false after logging. */
bool shell_forget(const char *root);

#endif
