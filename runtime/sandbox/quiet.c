#include "runtime/sandbox/quiet.h"

#include "runtime/base/memory.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_bool *flag;

bool quiet_set(bool is_quiet)
{
    if (flag == NULL) {
        flag = mmap(NULL, sizeof *flag, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    }
    if (flag == MAP_FAILED) {
        memory_exhausted();
    }
    return atomic_exchange(flag, is_quiet);
}

bool quiet_holds(int changes)
{
    /* In this order, an event that the launcher takes meanwhile has cleared the flag. */
    return poll(&(struct pollfd){changes, POLLIN, 0}, 1, 0) == 0 && flag != NULL &&
           atomic_load(flag);
}
