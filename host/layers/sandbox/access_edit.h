/* Adds an access to the global sandbox.json, or removes it, as `sonbal allow` does. Both block, on
 * any thread. `root` is NULL for the general settings. They edit only the loaded document, and
 * return NULL or a problem, which the caller frees; after a problem, do not save the file. */
#ifndef HOST_LAYERS_SANDBOX_ACCESS_EDIT_H
#define HOST_LAYERS_SANDBOX_ACCESS_EDIT_H

#include "host/layers/sandbox/access.h"
#include "host/layers/sandbox/global_file.h"

/* *changed is false if that section had it already. It refuses an edit that would make the file
 * invalid, or put an allow rule ahead of a deny rule for the same host. */
char *access_edit_add(struct document *document, const struct access *access, const char *root,
                      bool *changed);

/* *changed is false if that section did not have it. */
char *access_edit_remove(struct document *document, const struct access *access, const char *root,
                         bool *changed);

#endif
