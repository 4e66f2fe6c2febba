/* Edits a root's entry under "workspaces" in the global sandbox.json, which is where the sandbox is
 * opened for one project. Each function blocks, and each edit returns false after logging. */
#ifndef HOST_LAYERS_PROJECT_OPENINGS_H
#define HOST_LAYERS_PROJECT_OPENINGS_H

#include "host/base/config/document.h"

/* Whether an entry for the root, or for a folder above it, chooses a network mode. */
bool openings_mode_is_chosen(const struct document *document, const char *root);

/* Puts the members of `entry` in the root's entry, and those of `general` at the file's top level.
 * A list is appended to the one that is there, and any other value replaces. Either may be NULL. */
bool openings_add(const char *root, json_t *entry, json_t *general);

/* Removes all that loosens the sandbox for this root alone, and prints what that was. What
 * restricts it stays, as does the rest of the file. */
bool openings_withdraw(const char *root);

#endif
