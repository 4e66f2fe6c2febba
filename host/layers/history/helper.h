/* sonbal-history, the program that shows and undoes steps (helpers/history). Its one argument names
 * an action. Its request is a JSON object with `project`, as in project.h, and any of `step`,
 * `since`, `paths`, `json`, `dry_run`, `force` and `budget`. */
#ifndef HOST_LAYERS_HISTORY_HELPER_H
#define HOST_LAYERS_HISTORY_HELPER_H

#include <jansson.h>
#include <stdbool.h>

#define HELPER_NAME "sonbal-history"

/* Where the request is when standard input is the user's. */
enum { HELPER_REQUEST_DESCRIPTOR = 3 };

/* For the command line, with the core open: runs an action on this process's standard streams, and
 * returns its exit status. It adds the project to `request`, and takes the reference. Blocks. */
int helper_run(const char *root, const char *action, json_t *request);

/* Removes a project's history. Returns false after logging. Blocks. */
bool helper_remove_history(const char *root);

#endif
