#include "host/layers/host_tools/relay/launch.h"

#include "host/layers/host_tools/gh/helper.h"
#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/protocol/handover.h"
#include "host/layers/host_tools/protocol/places.h"
#include "runtime/base/io.h"
#include "runtime/base/removal.h"
#include "runtime/base/secret.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIASES_BYTES_MAX = 256 * 1024,
    ALIASES_MS = 20 * 1000,
};

static void forward(struct host_tool_launch *launch, enum stream stream, struct bytes masked)
{
    if (masked.length > 0) {
        caller_send(launch->caller, stream == STREAM_OUTPUT ? FRAME_OUTPUT : FRAME_ERROR, masked);
    }
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct host_tool_launch *const launch =
        CONTAINER_OF(observer, struct host_tool_launch, observer);
    struct buffer masked = {0};
    const struct bytes rest = mask_pass(&launch->masks[stream], data, &masked);
    forward(launch, stream, buffer_bytes(&masked));
    forward(launch, stream, rest);
    buffer_free(&masked);
    work_pause_output(launch->work, caller_backlog(launch->caller) > 0);
}

static void on_settled(struct work_observer *observer)
{
    struct host_tool_launch *const launch =
        CONTAINER_OF(observer, struct host_tool_launch, observer);
    struct work *const work = launch->work;
    if (launch->feed != NULL) {
        feed_close(launch->feed);
        launch->feed = NULL;
    }
    for (enum stream stream = STREAM_OUTPUT; stream < STREAM_COUNT; stream++) {
        struct buffer masked = {0};
        mask_finish(&launch->masks[stream], &masked);
        forward(launch, stream, buffer_bytes(&masked));
        buffer_free(&masked);
    }
    if (launch->stage != NULL) {
        removal_start(launch->stage);
    }
    io_close(&launch->handover);
    launch->stage = NULL;
    launch->work = NULL;
    launch->on_end(launch, work);
    work_release(work);
}

static struct work *prepare(struct host_tool_launch *launch, struct caller *caller,
                            const struct decision *decision)
{
    struct work *const work = work_create("host_tool");
    *launch = (struct host_tool_launch){
        .on_end = launch->on_end,
        .work = work,
        .observer = {.on_settled = on_settled},
        .streams = {.input = -1, .output = -1},
        .handover = -1,
        .caller = caller,
        .masks = {{.secrets = &decision->secrets}, {.secrets = &decision->secrets}},
    };
    work->purpose = WORK_FOR_HOST_TOOL;
    work->options.resolution = RESOLUTION_EXACT_PATH;
    work->streams = &launch->streams;
    strings_free(&work->environment);
    strings_extend(&work->environment, &decision->environment);
    const char *const flag = decision->helper.count > 0 ? decision->helper.items[0]
                             : strcmp(decision->grant.name, GH_NAME) == 0 ? GH_HELPER_FLAG
                                                                          : NULL;
    if (flag != NULL) {
        char *const image = system_image_path(0);
        launch->stage = text_format("%s/%s", caller->relay->shim_folder, secret_make("call-").text);
        strings_add(&work->arguments, image != NULL ? image : "/nonexistent/sonbal");
        strings_add(&work->arguments, flag);
        strings_add(&work->arguments, launch->stage);
        free(image);
    }
    strings_add(&work->arguments, decision->grant.path);
    return work;
}

/* Takes `gh_requests`. */
static void start(struct host_tool_launch *launch, bool has_input, int gh_requests)
{
    struct work *const work = launch->work;
    struct workspace *const workspace = workspace_find(&launch->caller->relay->root);
    launch->feed = has_input ? feed_open(launch->caller, &launch->streams) : NULL;
    bool connected = !has_input || launch->feed != NULL;
    if (connected && launch->stage != NULL) {
        launch->streams.input = launch->handover =
            handover_give(gh_requests, launch->streams.input);
        connected = launch->handover >= 0;
    }
    io_close(&gh_requests);
    work->observer = &launch->observer;
    if (!connected) {
        work_refuse(work, "execution_failed",
                    "the server cannot connect its input: %s; let other work end and try again",
                    strerror(errno));
    } else if (workspace == NULL) {
        work_refuse(work, "execution_failed", "its project is no longer served; start it again");
    } else {
        work_start_in(work, workspace, &launch->observer);
    }
}

void host_tool_launch_start(struct host_tool_launch *launch, struct caller *caller,
                            const struct decision *decision, const char *folder, int gh_requests)
{
    struct work *const work = prepare(launch, caller, decision);
    strings_add_all(&work->arguments,
                    (const char *const *)(decision->helper.count > 0 ? decision->helper.items + 1
                                                                     : decision->arguments.items));
    if (strcmp(decision->grant.name, GIT_REMOTE_SHIM) == 0) {
        gh_requests = caller_connect_helper(caller);
    }
    /* gh reaches the project only through its caller, whose folder the host need not have. */
    work->cwd = launch->stage == NULL ? memory_copy_text(folder) : NULL;
    work->options.timeout_ms = (uint64_t)decision->grant.timeout_ms;
    launch->observer.on_output = on_output;
    start(launch, caller->has_input, gh_requests);
}

void host_tool_launch_aliases(struct host_tool_launch *launch, struct caller *caller,
                              const struct decision *decision)
{
    struct work *const work = prepare(launch, caller, decision);
    strings_add(&work->arguments, "alias");
    strings_add(&work->arguments, "list");
    work->options.timeout_ms = ALIASES_MS;
    work->captures[STREAM_OUTPUT].head_limit = ALIASES_BYTES_MAX;
    start(launch, false, -1);
}
