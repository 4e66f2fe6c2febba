#include "runtime/supervise/tmpfs_share.h"

#include <sys/param.h>

static const char *const paths[USAGE_DEVICES_MAX] = {"/tmp", "/dev/shm"};

/* Returns what the shared file systems hold, and lists them in `query`. */
static uint64_t measure_shared(const struct tmpfs_share *share, struct usage_query *query)
{
    const size_t count = share->owns_shared_memory ? 1 : USAGE_DEVICES_MAX;
    uint64_t total = 0;
    query->device_count = 0;
    for (size_t index = 0; index < count; index++) {
        dev_t device = 0;
        uint64_t bytes = 0;
        if (system_measure_tmpfs(paths[index], &device, &bytes) &&
            (query->device_count == 0 || query->devices[0] != device)) {
            query->devices[query->device_count++] = device;
            total += bytes;
        }
    }
    return total;
}

struct tmpfs_share tmpfs_share_start(bool owns_shared_memory)
{
    struct tmpfs_share share = {.owns_shared_memory = owns_shared_memory};
    share.shared_bytes = measure_shared(&share, &(struct usage_query){0});
    return share;
}

void tmpfs_share_look(struct tmpfs_share *share, struct usage_query *query)
{
    const uint64_t bytes = measure_shared(share, query);
    const uint64_t unchanged = MIN(bytes, share->shared_bytes);
    /* Whoever removed the files, the command gets the benefit of the doubt. */
    share->charged_bytes -= MIN(share->charged_bytes, share->shared_bytes - unchanged);
    share->growth_bytes = bytes - unchanged;
    share->shared_bytes = bytes;
    if (share->growth_bytes == 0) {
        query->device_count = 0;
    }
    dev_t device = 0;
    if (share->owns_shared_memory) {
        system_measure_tmpfs(paths[1], &device, &share->own_bytes);
    }
}

uint64_t tmpfs_share_charge(struct tmpfs_share *share, const struct usage_sample *sample)
{
    uint64_t written = sample->written_bytes - MIN(sample->written_bytes, share->written_bytes);
    share->written_bytes = sample->written_bytes;
    share->seen_writing = share->seen_writing || sample->has_open_file;
    /* A command that is busy writing, and has never been seen with a file there, writes to a pipe
     * or a device. One that is asleep may have written and closed a file since the last sample. */
    if (sample->running && !share->seen_writing) {
        written = 0;
    }
    /* fallocate fills a file without writing, so the size of an open file is evidence too. */
    const uint64_t allocated = sample->open_bytes - MIN(sample->open_bytes, share->charged_bytes);
    share->charged_bytes += MIN(share->growth_bytes, MAX(written, allocated));
    return share->charged_bytes + share->own_bytes;
}
