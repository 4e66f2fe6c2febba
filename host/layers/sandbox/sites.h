/* The table of sites, and the timer that keeps the ones in use up to date between commands. */
#ifndef HOST_LAYERS_SANDBOX_SITES_H
#define HOST_LAYERS_SANDBOX_SITES_H

#include "host/layers/sandbox/site.h"

/* Reads the global file and, if that turns the sandbox on, tries it. `changed` hears of each new
 * policy. */
void sites_open(void (*changed)(struct site *site));
void sites_close(void);

/* Finds or adds the root's site, which becomes the latest. */
struct site *sites_obtain(const char *root);

/* The site that was last used. Until a root has been, it has only the global file. */
struct site *sites_latest(void);

/* Has the files read again soon, and from then on whenever they change. */
void sites_poll(void);

#endif
