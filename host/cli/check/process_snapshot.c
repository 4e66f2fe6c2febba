#include "host/cli/check/process_snapshot.h"

#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

/* The kernel counts a thread for a moment after it has been joined. */
enum { THREAD_END_MS = 500, LOOK_MS = 5 };

void process_snapshot_take(struct process_snapshot *snapshot)
{
    for (int signal = 1; signal < SNAPSHOT_SIGNALS; signal++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        sigaction(signal, NULL, &action);
        snapshot->handlers[signal] = action.sa_handler;
    }
    for (int descriptor = 0; descriptor < SNAPSHOT_DESCRIPTORS; descriptor++) {
        snapshot->open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    }
    snapshot->threads = system_count_threads();
}

int process_snapshot_changed_signal(const struct process_snapshot *snapshot)
{
    struct process_snapshot now;
    process_snapshot_take(&now);
    for (int signal = 1; signal < SNAPSHOT_SIGNALS; signal++) {
        if (now.handlers[signal] != snapshot->handlers[signal]) {
            return signal;
        }
    }
    return 0;
}

unsigned process_snapshot_new_descriptors(const struct process_snapshot *snapshot)
{
    struct process_snapshot now;
    process_snapshot_take(&now);
    unsigned count = 0;
    for (int descriptor = 0; descriptor < SNAPSHOT_DESCRIPTORS; descriptor++) {
        count += now.open[descriptor] && !snapshot->open[descriptor];
    }
    return count;
}

bool process_snapshot_has_new_threads(const struct process_snapshot *snapshot)
{
    const uint64_t deadline = io_now_ms() + THREAD_END_MS;
    while (system_count_threads() > snapshot->threads) {
        if (io_now_ms() >= deadline) {
            return true;
        }
        poll(NULL, 0, LOOK_MS);
    }
    return false;
}
