/* Runs Sonbal's own command line for a page. */
#ifndef HELPERS_CONSOLE_COMMANDS_H
#define HELPERS_CONSOLE_COMMANDS_H

#include <jansson.h>

/* Names the program. The text must stay. */
void commands_use(const char *program);

/* `words` follow the program's name, and end with NULL. Returns a new object with `succeeded`, its
 * `output`, `cut` if there was more of that, and its `messages`. Blocks, on any thread. */
json_t *commands_run(const char *const *words);

#endif
