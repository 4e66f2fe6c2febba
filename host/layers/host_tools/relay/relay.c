#include "host/layers/host_tools/relay/relay.h"

#include "host/layers/events/events.h"
#include "host/layers/host_tools/grants/shim_folder.h"
#include "host/layers/host_tools/relay/caller.h"
#include "net/handle.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static LIST_HEAD(, relay) relays;

static void stop_listening(struct relay *relay)
{
    if (relay->listener != NULL) {
        net_close_and_free((uv_handle_t *)relay->listener, relay->listener);
        relay->listener = NULL;
    }
}

static void relay_free(struct relay *relay)
{
    stop_listening(relay);
    LIST_REMOVE(relay, link);
    strings_free(&relay->conflicts);
    free((char *)relay->root.path);
    removal_start(relay->shim_folder);
    free(relay);
}

struct relay *relay_obtain(const struct root *root)
{
    struct relay *relay = NULL;
    struct relay *idle = NULL;
    size_t count = 0;
    LIST_FOREACH(relay, &relays, link)
    {
        if (strcmp(relay->root.path, root->path) == 0) {
            relay->root.identity = root->identity;
            return relay;
        }
        idle = relay->users == 0 && relay->connections == 0 ? relay : idle;
        count++;
    }
    if (count >= WORKSPACES_MAX && idle != NULL) {
        relay_free(idle);
    }
    relay = memory_allocate(sizeof *relay);
    *relay = (struct relay){
        .root = {memory_copy_text(root->path), root->identity},
        .shim_folder = shim_folder_name(),
    };
    LIST_INSERT_HEAD(&relays, relay, link);
    return relay;
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status == 0) {
        caller_accept(listener->data, listener);
    }
}

void relay_listen(struct relay *relay, int listener)
{
    stop_listening(relay);
    relay->listener = memory_zeroed(sizeof *relay->listener);
    uv_pipe_t *const pipe = relay->listener;
    uv_pipe_init(uv_default_loop(), pipe, 0);
    pipe->data = relay;
    int error = uv_pipe_open(pipe, listener);
    error = error != 0 ? error : uv_listen((uv_stream_t *)pipe, SOMAXCONN, on_connection);
    if (error != 0) {
        log_warning("cannot serve host tools in %s: %s; restart the server", relay->root.path,
                    uv_strerror(error));
    }
}

void relays_close(void)
{
    struct relay *relay = NULL;
    LIST_FOREACH(relay, &relays, link)
    {
        stop_listening(relay);
        callers_hang_up(relay);
    }
    LIST_FOREACH(relay, &relays, link)
    {
        /* Each wait of a call has its bound, even if something in it cannot be killed. */
        while (relay->calls > 0) {
            uv_run(uv_default_loop(), UV_RUN_ONCE);
        }
    }
    events_flush();
}
