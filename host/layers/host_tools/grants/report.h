/* Grants and their changes, for a person on standard output. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_REPORT_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_REPORT_H

#include "host/layers/host_tools/grants/store.h"

/* Prints a list from grants_to_json. */
void grants_print(const json_t *list);

/* Each logs or prints how it went, records it, frees it, and returns whether it succeeded. */
bool grant_change_report_added(struct grant_change change);
bool grant_change_report_removed(struct grant_change change);

#endif
