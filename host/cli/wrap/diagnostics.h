/* Passes the wrapped server's standard error on to ours, without ever waiting for the reader. Of
 * what a slow reader leaves, the newest is kept, because a server says last why it failed. */
#ifndef HOST_CLI_WRAP_DIAGNOSTICS_H
#define HOST_CLI_WRAP_DIAGNOSTICS_H

#include "runtime/base/buffer.h"

/* The loop calls `on_read` whenever the reader has made room after a delay. */
void diagnostics_open(void (*on_read)(void));

void diagnostics_send(struct bytes data);

/* Whether any is unwritten, or the reader has yet to make room for a line of our own log. */
bool diagnostics_pending(void);

/* Drops what is unwritten. */
void diagnostics_close(void);

#endif
