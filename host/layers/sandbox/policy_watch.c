#include "host/layers/sandbox/policy_watch.h"

#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/system/changes.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>

enum { ADD_MS = 5000 };

static struct {
    int changes; /* Opened at first use, because closing one takes milliseconds. */
    uv_poll_t poll;
    void (*changed)(void);
} watch = {.changes = -1};

struct addition {
    struct offload offload;
    struct policy_watch_observer *observer;
    struct strings paths;
    int changes;
    bool announced;
};

void policy_watch_open(void (*changed)(void))
{
    watch.changed = changed;
}

void policy_watch_close(void)
{
    if (watch.changes >= 0) {
        uv_poll_stop(&watch.poll);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)poll;
    (void)status;
    (void)events;
    /* Fits sandbox.json, rules.json, sonbal and .sonbal. */
    if (changes_drain(watch.changes, "*son*")) {
        watch.changed();
    }
}

/* The file itself is followed too, since it may be a link into another folder. */
static bool follow(int changes, char *path)
{
    return (changes_follow(changes, path, CHANGES_CONTENTS) || io_is_absent(errno)) &&
           (changes_follow(changes, dirname(path), CHANGES_CONTENTS) ||
            (io_is_absent(errno) &&
             (changes_follow(changes, dirname(path), CHANGES_NAMES) || io_is_absent(errno))));
}

static void add(struct offload *offload)
{
    struct addition *const addition = CONTAINER_OF(offload, struct addition, offload);
    addition->announced = true;
    for (size_t index = 0; index < addition->paths.count; index++) {
        addition->announced &= follow(addition->changes, addition->paths.items[index]);
    }
}

static void on_done(struct offload *offload, bool timed_out)
{
    const struct addition *const addition = CONTAINER_OF(offload, struct addition, offload);
    addition->observer->on_added(addition->observer, !timed_out && addition->announced);
}

static void release(struct offload *offload)
{
    struct addition *const addition = CONTAINER_OF(offload, struct addition, offload);
    strings_free(&addition->paths);
    free(addition);
}

static void start(void)
{
    watch.changes = changes_open();
    if (watch.changes >= 0 && uv_poll_init(uv_default_loop(), &watch.poll, watch.changes) == 0) {
        uv_poll_start(&watch.poll, UV_READABLE, on_readable);
        uv_unref((uv_handle_t *)&watch.poll);
    } else {
        io_close(&watch.changes);
    }
}

void policy_watch_add(struct strings paths, struct policy_watch_observer *observer)
{
    if (watch.changes < 0) {
        start();
    }
    struct addition *const addition = memory_allocate(sizeof *addition);
    *addition = (struct addition){
        .offload = {.run = add, .done = on_done, .release = release},
        .observer = observer,
        .paths = paths,
        .changes = watch.changes,
    };
    offload_perform(&addition->offload, ADD_MS);
}
