/* The `command` argument of a tool: a line for bash, or one program's quoted words. */
#ifndef HOST_LAYERS_PROJECT_COMMAND_LINE_H
#define HOST_LAYERS_PROJECT_COMMAND_LINE_H

#include "host/core/work/work.h"

/* Makes work that has no arguments yet run `line` with bash. The rules are read again only when the
 * work is admitted, so it is the project layer that decides whether it may. */
void command_line_set(struct work *work, const char *line);

/* For rules without commands.shell: turns such work into the one program that its line names.
 * Returns NULL, or the cause and the cure, which the caller frees. */
char *command_line_split(struct work *work);

#endif
