/* Tells a command's process 1 where the command has tried to write outside its writable mounts, or
 * to move a pinned folder. The server's notes then need not find those paths in the output. */
#ifndef RUNTIME_SANDBOX_ATTEMPTS_H
#define RUNTIME_SANDBOX_ATTEMPTS_H

#include "runtime/sandbox/init_table.h"
#include "runtime/sandbox/write_trap.h"

/* In the launcher, before the call is answered. `path` is as write_trap_spell gives it. */
void attempts_note(struct init *init, const struct trapped_write *write, const char *root,
                   const char *path);

/* In process 1, once the command has ended: moves what was sent on `control` into the ending. */
void attempts_collect(int control, struct ending *ending);

#endif
