/* Seeing a task through to the end of its tree, in a keeper or in a sandbox's first process. */
#ifndef RUNTIME_SUPERVISE_SUPERVISE_H
#define RUNTIME_SUPERVISE_SUPERVISE_H

#include "runtime/supervise/tree.h"
#include "runtime/task/wire.h"

/* Writes to KEEPER_SOCKET. If that fails, both sides next read it as closed. */
void supervise_report(enum report_kind kind, const struct ending *ending);

/* Starts the task, and returns once nothing of it is left. It may leave descriptors for the caller
 * to close. */
void supervise_task(struct received_task *received, struct ending *ending);

#endif
