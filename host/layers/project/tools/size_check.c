#include "host/layers/project/tools/size_check.h"

#include "runtime/base/offload.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { CHECK_MS = 2000 };

struct size_check {
    struct offload offload;
    struct strings paths;
    uint64_t limit;
    size_t fitting;
    struct size_check_observer *observer;
};

static void run(struct offload *offload)
{
    struct size_check *const check = CONTAINER_OF(offload, struct size_check, offload);
    struct stat status;
    while (check->fitting < check->paths.count &&
           lstat(check->paths.items[check->fitting], &status) == 0 &&
           (uint64_t)status.st_size <= check->limit) {
        check->fitting++;
    }
}

static void done(struct offload *offload, bool timed_out)
{
    const struct size_check *const check = CONTAINER_OF(offload, struct size_check, offload);
    check->observer->on_checked(check->observer,
                                !timed_out && check->fitting == check->paths.count);
}

static void release(struct offload *offload)
{
    struct size_check *const check = CONTAINER_OF(offload, struct size_check, offload);
    strings_free(&check->paths);
    free(check);
}

void size_check_start(struct strings paths, uint64_t limit, struct size_check_observer *observer)
{
    struct size_check *const check = memory_allocate(sizeof *check);
    *check = (struct size_check){.offload = {.run = run, .done = done, .release = release},
                                 .paths = paths,
                                 .limit = limit,
                                 .observer = observer};
    offload_perform(&check->offload, CHECK_MS);
}
