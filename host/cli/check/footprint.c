#include "host/cli/check/footprint.h"

#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

/* The kernel counts a thread for a moment after it has been joined. */
enum { THREAD_END_MS = 500, LOOK_MS = 5 };

void footprint_take(struct footprint *footprint)
{
    for (int signal = 1; signal < FOOTPRINT_SIGNALS; signal++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        sigaction(signal, NULL, &action);
        footprint->handlers[signal] = action.sa_handler;
    }
    for (int descriptor = 0; descriptor < FOOTPRINT_DESCRIPTORS; descriptor++) {
        footprint->open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    }
    footprint->threads = system_count_threads();
}

int footprint_changed_signal(const struct footprint *footprint)
{
    struct footprint now;
    footprint_take(&now);
    for (int signal = 1; signal < FOOTPRINT_SIGNALS; signal++) {
        if (now.handlers[signal] != footprint->handlers[signal]) {
            return signal;
        }
    }
    return 0;
}

unsigned footprint_new_descriptors(const struct footprint *footprint)
{
    struct footprint now;
    footprint_take(&now);
    unsigned count = 0;
    for (int descriptor = 0; descriptor < FOOTPRINT_DESCRIPTORS; descriptor++) {
        count += now.open[descriptor] && !footprint->open[descriptor];
    }
    return count;
}

bool footprint_has_new_threads(const struct footprint *footprint)
{
    const uint64_t deadline = io_now_ms() + THREAD_END_MS;
    while (system_count_threads() > footprint->threads) {
        if (io_now_ms() >= deadline) {
            return true;
        }
        poll(NULL, 0, LOOK_MS);
    }
    return false;
}
