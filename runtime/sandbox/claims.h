/* Follows a command's write to a file with a secret's name, from the trapped system call until the
 * file is closed, and then adds its contents to the record in written.h.
 *
 * Each trapped call accounts for one closing of the file, or one arrival of its name, that inotify
 * reports. Any other change is somebody else's, and voids the claim. */
#ifndef RUNTIME_SANDBOX_CLAIMS_H
#define RUNTIME_SANDBOX_CLAIMS_H

#include "runtime/sandbox/write_trap.h"

/* Lets the call go on, and follows what it does to the real `path`. That file must be missing or
 * visible to the command, whose process 1 is `owner`. */
void claims_add(const struct trapped_write *write, const char *path, pid_t owner);

/* Whether a command is writing this file now, and nobody else has. */
bool claims_hold(const char *path);

/* Call claims_settle when the descriptor, which may be -1, is readable, or the time has come. */
int claims_descriptor(void);
uint64_t claims_due_ms(void);

/* Adds the path of each claim that has ended. Those of the process 1 `finished`, which may be 0,
 * all end. */
void claims_settle(pid_t finished, struct strings *ended);

#endif
