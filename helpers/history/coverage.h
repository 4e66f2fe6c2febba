/* The rules that say which paths the history covers, and which a client may see and restore. */
#ifndef HELPERS_HISTORY_COVERAGE_H
#define HELPERS_HISTORY_COVERAGE_H

#include "helpers/history/files.h"

#include <jansson.h>

/* Takes the project as host/layers/history/project.h describes it. It may be called again. */
void coverage_configure(const json_t *project);

const char *coverage_root(void);

/* Whether a deny rule hides the path, or a hidden link leads to it. */
bool coverage_is_hidden(const char *path);

/* Whether the sandbox would hide a file of this name, unless a command wrote it. */
bool coverage_has_secret_name(const char *path);

/* Hides what the hidden link at `path` leads to, as the sandbox does. Returns whether that is a new
 * path in the project. */
bool coverage_follow_link(const char *path);

/* Whether only the user may restore the path: git's settings and hooks, Sonbal's policy, and
 * whatever a deny rule makes read-only. `mode` has its file type. */
bool coverage_is_protected(const char *path, uint32_t mode);

/* Whether the file tools would show a client this file's contents. */
bool coverage_lets_client_read(const char *path, uint64_t size);

/* Why a rule leaves the path out, or OMISSION_NONE. `inherited` is the answer for its folder. */
enum omission coverage_judge(const char *path, bool is_folder, enum omission inherited);

/* Whether an open folder holds a file that marks it as a cache or a virtual environment. */
bool coverage_folder_is_marked(int folder);

/* Whether history.include covers the path, or names something inside this folder. */
bool coverage_includes(const char *path);
bool coverage_includes_some_of(const char *folder);

uint64_t coverage_max_file_bytes(void);

#endif
