/* libuv aborts without a word if the system refuses its first pipe or its threads. Both are made
 * once, before any command starts. */
#ifndef RUNTIME_BASE_ABORT_GUARD_H
#define RUNTIME_BASE_ABORT_GUARD_H

#include <stdbool.h>

/* Calls `step`. If that aborts or returns false, the process writes `message` and exits with 1. */
void abort_guard_run(bool (*step)(void), const char *message);

#endif
