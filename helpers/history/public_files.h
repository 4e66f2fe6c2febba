/* Files that have a secret's name and hold none. The sandbox shows those to commands, which can
 * then destroy them, so the history must cover them. */
#ifndef HELPERS_HISTORY_PUBLIC_FILES_H
#define HELPERS_HISTORY_PUBLIC_FILES_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum { PUBLIC_FILE_BYTES_MAX = 16 * 1024 * 1024 };

/* Takes the project, as for coverage_configure. */
void public_files_configure(const json_t *project);

/* Reads again what commands have written. Returns whether that has changed. */
bool public_files_refresh(void);

/* Has the target of the link at `path` hidden, if the sandbox hides it: for a link that a deny rule
 * names, or that the user gave a secret's name. Returns as coverage_follow_link does. */
bool public_files_follow_link(const char *path);

/* Whether the file at `path` with these contents was written by a command, is a certificate, is
 * settings without a login, or is what its repository has staged, and so is among git's objects. */
bool public_files_include(const char *path, struct bytes contents);

/* Forgets the index that was read last. */
void public_files_forget(void);

#endif
