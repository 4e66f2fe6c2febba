/* The seccomp filter of every sandbox. */
#ifndef RUNTIME_SANDBOX_FILTER_H
#define RUNTIME_SANDBOX_FILTER_H

#include <stdbool.h>

/* Compiles the filter, once, for this process and its children. Returns false after recording a
 * failure. */
bool filter_prepare(void);

/* Applies it to this process, for good. With `listener`, it also traps writes if it can, and gives
 * what write_trap_apply does. Returns false after recording a failure. */
bool filter_apply(int *listener);

#endif
