/* What a project's commands may reach beyond the project, for `sonbal status` and `allow`. */
#ifndef HOST_CLI_COMMANDS_OPEN_REPORT_H
#define HOST_CLI_COMMANDS_OPEN_REPORT_H

#include "host/base/text/columns.h"
#include "host/layers/sandbox/access.h"

#include <jansson.h>

/* Sets "open", "hosts_that_ask" and "unlisted_hosts" in a project's status, from the policy, which
 * may be NULL, and the answers that running servers hold. Blocks. */
void open_report_describe(json_t *status, const char *root, const struct policy *policy);

/* Adds a row for each thing that those name. */
void open_report_add_rows(struct table *table, const json_t *status);

/* Takes back each yes to exactly this access that a running server holds for `root`, or for any
 * root if that is NULL. Returns whether there was one. Blocks. */
bool open_report_revoke(const char *root, const struct access *access);

#endif
