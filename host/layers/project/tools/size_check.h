/* Finds out, on a worker thread, whether any of some files is over a size. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_SIZE_CHECK_H
#define HOST_LAYERS_PROJECT_TOOLS_SIZE_CHECK_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* Embedded in whatever waits for the check. */
struct size_check_observer {
    /* Once. `all_fit` is also false if a size could not be found out. */
    void (*on_checked)(struct size_check_observer *observer, bool all_fit);
};

/* Takes the absolute paths. It can call back before it returns. */
void size_check_start(struct strings paths, uint64_t limit, struct size_check_observer *observer);

#endif
