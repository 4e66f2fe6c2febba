#include "host/relay/launch.h"

#include "host/gh/helper.h"
#include "host/guards/gh.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/removal.h"
#include "runtime/base/secret.h"
#include "runtime/system/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    STREAM_BYTES_MAX = 16 * 1024 * 1024,
    ALIASES_BYTES_MAX = 256 * 1024,
    ALIASES_MS = 20 * 1000,
    CLEARING_MS = 60 * 1000,
};

struct clearing {
    struct offload offload;
    char *folder;
};

static void clear(struct offload *offload)
{
    removal_remove(AT_FDCWD, CONTAINER_OF(offload, struct clearing, offload)->folder);
}

/* What is left goes with the station. */
static void on_cleared(struct offload *offload, bool timed_out)
{
    (void)offload;
    (void)timed_out;
}

static void release_clearing(struct offload *offload)
{
    struct clearing *const clearing = CONTAINER_OF(offload, struct clearing, offload);
    free(clearing->folder);
    free(clearing);
}

static void forward(struct host_launch *launch, enum stream stream, struct buffer *masked)
{
    struct outlet *const outlet = &launch->outlets[stream];
    const size_t room = STREAM_BYTES_MAX - outlet->sent;
    const size_t length = size_min(masked->length, room);
    outlet->cut = outlet->cut || !callers_have_room(length);
    if (!outlet->cut && length > 0) {
        caller_send(launch->caller, stream == STREAM_OUTPUT ? FRAME_OUTPUT : FRAME_ERROR,
                    (struct bytes){masked->data, length});
        outlet->sent += length;
    }
    outlet->cut = outlet->cut || length < masked->length;
    buffer_free(masked);
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct host_launch *const launch = CONTAINER_OF(observer, struct host_launch, observer);
    struct buffer masked = {0};
    if (!launch->outlets[stream].cut) {
        mask_feed(&launch->outlets[stream].mask, data, &masked);
        forward(launch, stream, &masked);
    }
}

static void on_settled(struct work_observer *observer)
{
    struct host_launch *const launch = CONTAINER_OF(observer, struct host_launch, observer);
    struct work *const work = launch->work;
    for (enum stream stream = STREAM_OUTPUT; stream < STREAM_COUNT; stream++) {
        struct buffer masked = {0};
        mask_finish(&launch->outlets[stream].mask, &masked);
        forward(launch, stream, &masked);
        if (launch->outlets[stream].cut) {
            const size_t sent = launch->outlets[stream].sent;
            caller_say(
                launch->caller,
                "standard %s was cut after %zu bytes, and the tool ran on to its end; %s",
                stream == STREAM_OUTPUT ? "output" : "error", sent,
                sent == STREAM_BYTES_MAX
                    ? "a call returns up to 16 MiB, so ask for less"
                    : "callers have not read 64 MiB of output, so read or end those calls first");
        }
    }
    if (launch->stage != NULL) {
        struct clearing *const clearing = memory_allocate(sizeof *clearing);
        *clearing = (struct clearing){
            {.run = clear, .done = on_cleared, .release = release_clearing}, launch->stage};
        offload_perform(&clearing->offload, CLEARING_MS);
    }
    io_close(&launch->streams.input);
    launch->stage = NULL;
    launch->work = NULL;
    launch->on_end(launch, work);
    work_release(work);
}

static struct work *prepare(struct host_launch *launch, struct caller *caller,
                            const struct plan *plan)
{
    struct work *const work = work_create("host_tool");
    *launch = (struct host_launch){
        .on_end = launch->on_end,
        .work = work,
        .observer = {.on_settled = on_settled},
        .streams = {-1, -1},
        .caller = caller,
        .outlets = {{.mask.secrets = &plan->secrets}, {.mask.secrets = &plan->secrets}},
    };
    work->purpose = WORK_FOR_HOST;
    work->options.resolution = RESOLUTION_EXACT_PATH;
    work->streams = &launch->streams;
    strings_free(&work->environment);
    strings_add_all(&work->environment, (const char *const *)plan->environment.items);
    if (strcmp(plan->grant.name, GH_NAME) == 0) {
        char *const image = system_image_path(0);
        launch->stage = text_format("%s/%s", caller->relay->station, secret_make("call-").text);
        strings_add(&work->arguments, image != NULL ? image : "/nonexistent/sonbal");
        strings_add(&work->arguments, GH_HELPER_FLAG);
        strings_add(&work->arguments, launch->stage);
        free(image);
    }
    strings_add(&work->arguments, plan->grant.path);
    return work;
}

static void start(struct host_launch *launch)
{
    struct work *const work = launch->work;
    struct workspace *const workspace = workspace_find(&launch->caller->relay->root);
    if (workspace != NULL) {
        work_start_in(work, workspace, &launch->observer);
    } else {
        work->observer = &launch->observer;
        work_refuse(work, "execution_failed", "its project is no longer served; start it again");
    }
}

void host_launch_start(struct host_launch *launch, struct caller *caller, const struct plan *plan,
                       const char *folder, int errands)
{
    struct work *const work = prepare(launch, caller, plan);
    strings_add_all(&work->arguments, (const char *const *)plan->arguments.items);
    /* gh reaches the project only through its caller, whose folder the host need not have. */
    work->cwd = launch->stage == NULL ? memory_copy_text(folder) : NULL;
    work->options.timeout_ms = (uint64_t)plan->grant.timeout_ms;
    launch->streams.input = errands;
    launch->observer.on_output = on_output;
    start(launch);
}

void host_launch_aliases(struct host_launch *launch, struct caller *caller, const struct plan *plan)
{
    struct work *const work = prepare(launch, caller, plan);
    strings_add(&work->arguments, "alias");
    strings_add(&work->arguments, "list");
    work->options.timeout_ms = ALIASES_MS;
    work->captures[STREAM_OUTPUT].head_limit = ALIASES_BYTES_MAX;
    start(launch);
}
