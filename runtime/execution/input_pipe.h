/* A task's standard input that is written bit by bit. The task sees its end only after
 * input_pipe_end, even if this process is killed, so it never takes a part for the whole. */
#ifndef RUNTIME_EXECUTION_INPUT_PIPE_H
#define RUNTIME_EXECUTION_INPUT_PIPE_H

#include "runtime/base/buffer.h"
#include "runtime/task/task.h"

/* Nothing signals that a pipe has been read, so whoever waits for that looks again and again. */
enum { INPUT_LOOK_MS_MIN = 1, INPUT_LOOK_MS_MAX = 16 };

struct input_pipe {
    int read_end;  /* It stays open here, to show how much the task has left unread. */
    int write_end; /* It does not block. */
    int parked;    /* A socket with a copy of the write end, which the keeper retains. */
    uint64_t written;
};

/* Returns false and sets errno, with nothing left open, when descriptors have run out. */
bool input_pipe_open(struct input_pipe *pipe);

/* The streams of a task that reads it. They point into the pipe. */
struct task_streams input_pipe_streams(const struct input_pipe *pipe);

/* Writes as much as fits, and returns how much that was. */
size_t input_pipe_write(struct input_pipe *pipe, struct bytes data);

/* How many bytes the task has read. */
uint64_t input_pipe_consumed(const struct input_pipe *pipe);

/* Lets the task see the end, after what was written. */
void input_pipe_end(struct input_pipe *pipe);

/* For when the task is gone. */
void input_pipe_close(struct input_pipe *pipe);

#endif
