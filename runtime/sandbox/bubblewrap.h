/* Turns a keeper's child into bubblewrap, whose first process is inside.c. */
#ifndef RUNTIME_SANDBOX_BUBBLEWRAP_H
#define RUNTIME_SANDBOX_BUBBLEWRAP_H

#include "runtime/task/task.h"

/* The child's exit status when the root is no longer what it was. */
enum { BUBBLEWRAP_ROOT_REPLACED = 97 };

/* The inner keeper gets `socket` as its own. Why it never started is written to `errors`. */
_Noreturn void bubblewrap_become(const struct task *task, int socket, int errors);

#endif
