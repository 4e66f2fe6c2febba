/* A root's launcher: the one process that builds its sandbox, keeps that up to date, and starts
 * each task in it. It runs no client's code. launch_request.h has what it is told. */
#ifndef RUNTIME_SANDBOX_LAUNCHER_H
#define RUNTIME_SANDBOX_LAUNCHER_H

#include "runtime/task/wire.h"

/* Turns this keeper into the launcher, for good. Returns once the server has cancelled the task and
 * every sandbox is gone, or with ENDING_SANDBOX_FAILED if none can be built. */
void launcher_run(struct received_task *received, struct ending *ending);

/* What bubblewrap runs: sends its namespaces to KEEPER_SOCKET, and returns an exit status. */
int launcher_send_namespaces(void);

#endif
