/* What the install steps print. All of it goes to a file, and the user is shown a few lines. */
#ifndef HOST_CLI_INIT_TRANSCRIPT_H
#define HOST_CLI_INIT_TRANSCRIPT_H

#include "host/core/work/work.h"

/* Runs the work, and adds its output to .sonbal/init.log, which the first call starts afresh. A
 * terminal shows the latest line meanwhile. Then it prints the last few lines. The title may be
 * NULL. Returns as foreground_run does. Blocks. */
int transcript_run(struct work *work, struct workspace *workspace, const char *title);

/* Closes the file, and names it if some output is only there. */
void transcript_finish(void);

#endif
