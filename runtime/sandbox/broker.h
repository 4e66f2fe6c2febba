/* Lets a command connect to a Unix socket of another command of its root.
 *
 * Landlock closes each socket that was made outside a command's own domain. A rule could open only
 * those that exist when the command starts, or else a whole folder with the host's sockets in it.
 * So the launcher hears of each connect() (write_trap.h). If the path leads to a socket of another
 * command, it connects the caller's socket itself. Any other call goes on in the kernel, where
 * Landlock judges it, so changing the address meanwhile gains nothing. */
#ifndef RUNTIME_SANDBOX_BROKER_H
#define RUNTIME_SANDBOX_BROKER_H

#include "runtime/sandbox/init_table.h"
#include "runtime/sandbox/write_trap.h"

/* Answers a WRITE_CONNECT of the command whose process 1 is `init`. */
void broker_answer(const struct init *init, const struct trapped_write *call);

#endif
