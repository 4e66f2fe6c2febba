/* The one list of names that mark a file as a secret, for commands and file tools alike. Names are
 * compared in any letter case. Whether such a file is then hidden also depends on who wrote it,
 * which the sandbox's launcher decides (runtime/sandbox/secrets.h). */
#ifndef RUNTIME_FILES_SECRET_NAMES_H
#define RUNTIME_FILES_SECRET_NAMES_H

#include <stdbool.h>

enum secret_kind {
    SECRET_NONE,
    SECRET_WHOLE,
    SECRET_LINES, /* Settings, of which only some lines are secret; see secret_lines.h. */
};

/* Wildcard patterns, for showing to the user. Both end with NULL. */
extern const char *const secret_whole_patterns[];
extern const char *const secret_lines_patterns[];

/* Judges a file by its own name. An example, such as .env.example, is SECRET_NONE, and an editor's
 * copy of a secret, such as key.pem~, is SECRET_WHOLE. */
enum secret_kind secret_kind_of_name(const char *name);

/* Whether the name is that of an example, which is meant to be published. */
bool secret_name_is_example(const char *name);

/* Whether a folder of this name is filled by a tool, as node_modules is, and so has no secrets. */
bool secret_folder_is_exempt(const char *name);

/* Judges a path that is relative to the root, by its spelling alone. The sandbox hides no other
 * file than these, and those that a deny rule names. */
enum secret_kind secret_kind_of_path(const char *path);

/* Inside the sandbox, a hidden file is a symbolic link to this path, which nothing can create. */
#define SECRET_COVER_TARGET "/run/sonbal/this-file-is-hidden-by-the-sandbox"

/* For a process inside the sandbox: whether the entry `name` of `folder` stands in for a hidden
 * file. It is then that link, or a read-only copy without the secret. Blocks. */
bool secret_is_covered(int folder, const char *name);

#endif
