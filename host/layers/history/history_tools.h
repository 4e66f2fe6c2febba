/* The tools list_changes and undo_changes. */
#ifndef HOST_LAYERS_HISTORY_HISTORY_TOOLS_H
#define HOST_LAYERS_HISTORY_HISTORY_TOOLS_H

#include "host/core/tools/tool.h"
#include "host/core/work/work.h"

/* For tools_add. */
extern const struct tool *const history_tools[];

/* For the layer, once the rules have been read again: adds those to the request of such a tool. */
void history_tools_complete(struct work *work);

#endif
