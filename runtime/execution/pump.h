/* Passes this process's standard input to a command, from a thread of its own. The command gets a
 * pipe and never the descriptor itself, which it could open anew to write to the caller's file or
 * pipe from inside a sandbox. */
#ifndef RUNTIME_EXECUTION_PUMP_H
#define RUNTIME_EXECUTION_PUMP_H

#include "runtime/execution/input_pipe.h"
#include "runtime/execution/input_source.h"

#include <uv.h>

struct pump {
    struct task_streams streams; /* For the command. */

    struct input_source source;
    struct input_pipe pipe;
    uv_async_t *on_failure;
    uv_thread_t thread;
    int stop[2];
    int error;
};

/* Returns false and sets errno if it cannot start. If the input cannot be read, `on_failure` is
 * sent, and the command never sees an end of its input. */
bool pump_start(struct pump *pump, struct input_source source, uv_async_t *on_failure);

/* For when the command is gone. Returns the errno of a failure to read, or 0. */
int pump_stop(struct pump *pump);

#endif
