/* The table of roots, and the timer that keeps the ones in use up to date between commands. */
#ifndef HOST_LAYERS_SANDBOX_ROOT_TABLE_H
#define HOST_LAYERS_SANDBOX_ROOT_TABLE_H

#include "host/layers/sandbox/root_sandbox.h"

/* Reads the global file and, if that turns the sandbox on, tries it. `changed` hears of each new
 * policy. */
void root_table_open(void (*changed)(struct root_sandbox *sandbox));
void root_table_close(void);

/* Finds or adds the root's sandbox, which becomes the latest. */
struct root_sandbox *root_table_obtain(const char *root);

/* Only finds it, or gives NULL. */
struct root_sandbox *root_table_find(const char *root);

/* The root sandbox that was last used. Until a root has been, it has only the global file. */
struct root_sandbox *root_table_latest(void);

/* Has the files read again soon, and from then on whenever they change. */
void root_table_poll(void);

#endif
