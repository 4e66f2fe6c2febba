/* A set of processes, such as those that were signalled to end a tree. A zeroed one is empty. */
#ifndef RUNTIME_SYSTEM_PID_SET_H
#define RUNTIME_SYSTEM_PID_SET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pid_set {
    unsigned char *bits;
    uint32_t count;
};

bool pid_set_has(const struct pid_set *pid_set, pid_t pid);
void pid_set_add(struct pid_set *pid_set, pid_t pid);
void pid_set_remove(struct pid_set *pid_set, pid_t pid);
void pid_set_free(struct pid_set *pid_set);

#endif
