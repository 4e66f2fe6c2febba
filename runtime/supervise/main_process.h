/* Starts a task's main process, inside a keeper. */
#ifndef RUNTIME_SUPERVISE_MAIN_PROCESS_H
#define RUNTIME_SUPERVISE_MAIN_PROCESS_H

#include "runtime/task/wire.h"

/* Returns its pid, or -1 with the reason in `ending`. The descriptors stay the caller's. */
pid_t main_process_start(const struct task *task, const struct descriptors *descriptors,
                         struct ending *ending);

/* Does a file task in this process, and returns the helper's exit status. */
int main_process_serve_file(const struct task *task, const struct descriptors *descriptors);

#endif
