/* Chooses the configuration and state folders so that the choice does not depend on which of the
 * user's environment variables a client passes on. */
#ifndef HOST_BASE_CONFIG_FOLDER_SEARCH_H
#define HOST_BASE_CONFIG_FOLDER_SEARCH_H

#include "host/base/config/folders.h"

/* Completes `found`, which has the home and any named folders, and records the folders that
 * variables lead to. The last two arguments say whether a flag named each. Returns false after
 * logging the cause, if starting might drop a policy. Blocks. */
bool folder_search(struct folders *found, bool config_by_flag, bool state_by_flag);

#endif
