#include "runtime/egress/transparent.h"

#include "net/handle.h"
#include "runtime/base/io.h"
#include "runtime/egress/name_server.h"
#include "runtime/egress/routes.h"
#include "runtime/egress/transparent_client.h"
#include "runtime/egress/unused_names.h"

#include <errno.h>
#include <stdlib.h>

/* How many packets one socket may have served in one turn of the event loop. */
enum { BURST_MAX = 64 };

struct transparent {
    struct transparent_listener listener;
    struct names names;
    int name_socket;
    uv_poll_t *queries;
    uv_poll_t *handshakes;
};

static void on_queries(uv_poll_t *poll, int status, int events)
{
    struct transparent *const transparent = poll->data;
    (void)status;
    (void)events;
    const char *named = NULL;
    for (int count = 0; count < BURST_MAX &&
                        name_server_answer(transparent->name_socket, &transparent->names, &named);
         count++) {
        if (named != NULL) {
            unused_names_add(transparent->listener.network, named);
        }
    }
}

static bool serve_handshake(struct transparent *transparent)
{
    struct transparent_listener *const listener = &transparent->listener;
    struct handshake handshake;
    struct endpoint target;
    const enum handshake_event event = handshake_read(listener->raw, &handshake);
    if (event == HANDSHAKE_CLOSED) {
        proxies_note_closed_port(listener->network, ntohs(handshake.target.sin_port));
    } else if (event == HANDSHAKE_HELD &&
               names_find_target(&transparent->names, &handshake.target, &target)) {
        unused_names_remove(listener->network, target.host);
        transparent_client_start(listener, &handshake, &target);
    } else if (event == HANDSHAKE_HELD) {
        handshake_refuse(listener->raw, &handshake);
    }
    return event != HANDSHAKE_NONE;
}

void transparent_catch_up(struct transparent *transparent)
{
    for (int count = 0; count < BURST_MAX && serve_handshake(transparent); count++) {
    }
}

static void on_handshakes(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    transparent_catch_up(poll->data);
}

static uv_poll_t *watch(struct transparent *transparent, int socket, uv_poll_cb on_readable)
{
    uv_poll_t *const poll = memory_zeroed(sizeof *poll);
    uv_poll_init_socket(uv_default_loop(), poll, socket);
    poll->data = transparent;
    uv_poll_start(poll, UV_READABLE, on_readable);
    return poll;
}

struct transparent *transparent_open(struct network *network)
{
    int raw = handshake_open(network->source);
    int name_socket = raw >= 0 ? name_server_open(network->source) : -1;
    /* The routes come last, since without the sockets they would leave connections waiting. */
    if (name_socket < 0 || !routes_install(network->source)) {
        io_close(&raw);
        io_close(&name_socket);
        return NULL;
    }
    struct transparent *const transparent = memory_zeroed(sizeof *transparent);
    transparent->listener.network = network;
    transparent->listener.raw = raw;
    transparent->name_socket = name_socket;
    transparent->queries = watch(transparent, name_socket, on_queries);
    transparent->handshakes = watch(transparent, raw, on_handshakes);
    return transparent;
}

void transparent_close(struct transparent *transparent)
{
    connections_end(&transparent->listener.unowned);
    net_close_and_free((uv_handle_t *)transparent->queries, transparent->queries);
    net_close_and_free((uv_handle_t *)transparent->handshakes, transparent->handshakes);
    io_close(&transparent->name_socket);
    io_close(&transparent->listener.raw);
    names_free(&transparent->names);
    free(transparent);
}
