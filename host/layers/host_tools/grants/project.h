/* What the commands that set up, show and release a project need of host tools. Each blocks, and
 * needs the settings loaded. Every root is a real path. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_PROJECT_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_PROJECT_H

#include "host/base/config/document.h"

/* Checks `tools` in a rules.json, and records any fault in the document. Safe on any thread. */
bool grants_check_requests(struct document *rules);

/* For `init`, with a rules.json that has passed that check. On a terminal, asks once whether to
 * grant what it requests; otherwise prints the commands that would. Returns false after logging. */
bool grants_offer_requests(const char *root, struct document *rules);

/* The grants in force, as a new list of objects with `name`, `path` and `scope`. */
json_t *grants_describe(const char *root);

/* Prints a line or two on the grants in force, and on what the built-in one for gh lets out. */
void grants_print_summary(const char *root);

/* For `release`: removes the project's own grants. Returns false after logging. */
bool grants_forget(const char *root);

#endif
