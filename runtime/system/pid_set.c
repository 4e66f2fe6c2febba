#include "runtime/system/pid_set.h"

#include "runtime/base/memory.h"

#include <limits.h>
#include <stdlib.h>

/* Linux's PID_MAX_LIMIT; FreeBSD's is lower. Pages of the bitmap that are never touched are free.
 */
enum { PID_LIMIT = 4 * 1024 * 1024 };

static size_t byte_of(pid_t pid)
{
    return (size_t)pid % PID_LIMIT / CHAR_BIT;
}

static unsigned char bit_of(pid_t pid)
{
    return (unsigned char)(1U << ((size_t)pid % CHAR_BIT));
}

bool pid_set_has(const struct pid_set *pid_set, pid_t pid)
{
    return pid_set->bits != NULL && (pid_set->bits[byte_of(pid)] & bit_of(pid)) != 0;
}

void pid_set_add(struct pid_set *pid_set, pid_t pid)
{
    if (pid_set->bits == NULL) {
        pid_set->bits = memory_zeroed(PID_LIMIT / CHAR_BIT);
    }
    if (!pid_set_has(pid_set, pid)) {
        pid_set->bits[byte_of(pid)] |= bit_of(pid);
        pid_set->count++;
    }
}

void pid_set_remove(struct pid_set *pid_set, pid_t pid)
{
    if (pid_set_has(pid_set, pid)) {
        pid_set->bits[byte_of(pid)] ^= bit_of(pid);
        pid_set->count--;
    }
}

void pid_set_free(struct pid_set *pid_set)
{
    free(pid_set->bits);
    *pid_set = (struct pid_set){0};
}
