/* Makes a libuv loop read waiting input before it runs overdue timers.
 *
 * When a suspended process continues, libuv runs its timers first. A timeout would then fire
 * although what it waited for arrived in time. */
#ifndef SONBAL_NET_INPUT_FIRST_H
#define SONBAL_NET_INPUT_FIRST_H

#include <uv.h>

/* Embed it. The members are private. */
struct input_first {
    uv_check_t check;
    uv_idle_t idle;   /* Active while timers are postponed, so that the loop does not sleep. */
    uint64_t last_ms; /* When the loop last polled with no timer postponed. */
    unsigned polls;   /* How often it has polled since it postponed them. */
};

/* Applies to every timer of the loop from now on. It does not keep the loop alive. */
void input_first_open(struct input_first *order, uv_loop_t *loop);

#endif
