/* Runs a step that may block on a disk off the loop thread, with a bound on the wait. */
#ifndef RUNTIME_BASE_OFFLOAD_H
#define RUNTIME_BASE_OFFLOAD_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

/* Embed one in the struct that holds the step's input and output, and set the three functions. */
struct offload {
    /* On a worker thread. It may touch only its own struct. */
    void (*run)(struct offload *offload);
    /* On the loop, once: when `run` has returned, or with `timed_out` while it may still be at
     * work, in which case its output must not be read. It may be NULL. */
    void (*done)(struct offload *offload, bool timed_out);
    /* On the loop, after both. The struct can be freed. */
    void (*release)(struct offload *offload);
    /* `run` sets this if it found a lock held. It is then run again after a pause, during which it
     * has no thread. Once half of the time has passed, `done` gets the output of its last run. */
    bool retry;

    uint64_t timeout_ms;
    uint64_t retry_until_ms;
    uv_work_t work;
    uv_timer_t timer;
};

enum { OFFLOAD_MAX = 1024 };

/* Starts libuv's worker threads, or exits with a message. Call it before any other use of them. */
void offload_prepare(void);

/* Returns false, and calls nothing, if OFFLOAD_MAX steps are unreleased. */
bool offload_start(struct offload *offload, uint64_t timeout_ms);

/* The same, but a step that cannot start counts as timed out, before this returns. */
void offload_perform(struct offload *offload, uint64_t timeout_ms);

/* Whether any step is unreleased. exit() would wait for its thread. */
bool offload_pending(void);

#endif
