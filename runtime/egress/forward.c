#include "runtime/egress/forward.h"

#include "runtime/base/log.h"
#include "runtime/egress/dial.h"
#include "runtime/egress/proxy_client.h"
#include "runtime/egress/stream_copy.h"

#include <stdlib.h>

struct forward {
    struct network *network;
    struct forward_route route;
    uv_tcp_t *listener;
    struct connections waiting;
    int last_error;
};

/* A client that waits for the other side to be dialled. */
struct forward_client {
    struct connection connection;
    struct network *network;
    uv_tcp_t *client;
    struct endpoint target;
    struct dial *dial;
    struct dial_observer observer;
};

static void end_forward_client(struct connection *connection)
{
    struct forward_client *const forward_client =
        CONTAINER_OF(connection, struct forward_client, connection);
    if (forward_client->dial != NULL) {
        dial_cancel(forward_client->dial);
    }
    tcp_close(&forward_client->client);
    connections_leave(connection);
    free(forward_client);
}

static void on_dialled(struct dial_observer *observer, const struct dial_result *result)
{
    struct forward_client *const forward_client =
        CONTAINER_OF(observer, struct forward_client, observer);
    forward_client->dial = NULL;
    if (result->socket != NULL) {
        const struct stream_copy_spec spec = {.client = forward_client->client,
                                              .server = result->socket,
                                              .destination = result->destination};
        stream_copy_start(&spec, &forward_client->network->relayed);
        forward_client->client = NULL;
    }
    /* As at a closed port, each command that runs is told, since any of them may have asked. */
    struct proxy_listener *each = NULL;
    LIST_FOREACH(each, &forward_client->network->proxies, link)
    {
        if (result->refusal != NULL) {
            proxy_note_refusal(each, &forward_client->target, result->refusal);
        }
    }
    end_forward_client(&forward_client->connection);
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct forward *const forward = listener->data;
    struct network *const network = forward->network;
    uv_tcp_t *client = tcp_accept(listener, status);
    if (client == NULL || !connections_have_room(&network->relayed, &forward->waiting)) {
        tcp_close(&client);
        return;
    }
    struct forward_client *const forward_client = memory_allocate(sizeof *forward_client);
    *forward_client = (struct forward_client){
        .connection.end = end_forward_client,
        .network = network,
        .client = client,
        .target = forward->route.target,
        .observer = {.on_dialled = on_dialled},
    };
    /* All commands share this port, so a question names the latest of them. */
    const struct proxy_listener *const latest = LIST_FIRST(&network->proxies);
    if (latest != NULL &&
        hostname_rules_judge(&network->rules, &forward->route.target, NULL).verdict == HOST_ASKS) {
        forward_client->observer.asker = latest->command->asker;
        forward_client->observer.may_be_anothers = LIST_NEXT(latest, link) != NULL;
    }
    connections_join(&forward->waiting, &forward_client->connection);
    const struct endpoint *const target = &forward->route.target;
    forward_client->dial =
        forward->route.kind == FORWARD_PUBLISHED
            ? dial_inside(network->source, target->port, &forward_client->observer)
            : dial_outside(&network->rules, target, &forward_client->observer);
}

void forward_list_failure(const struct forward *forward, struct strings *published,
                          struct strings *forwarded)
{
    const int error = forward->last_error;
    const bool lacks_ipv6 = error == UV_EAFNOSUPPORT || error == UV_EADDRNOTAVAIL;
    const bool is_published = forward->route.kind == FORWARD_PUBLISHED;
    if (error != 0 && !lacks_ipv6) {
        strings_take(
            is_published ? published : forwarded,
            text_format(
                is_published
                    ? "cannot publish the sandbox's port %u: %s, so on the host it does not lead "
                      "here; free that port on the host, or choose another in publishPorts"
                    : "cannot forward the host's port %u into the sandbox: %s; cancel the job that "
                      "uses that port inside, or remove the rule that allows it",
                forward->route.target.port, uv_strerror(error)));
    }
}

static void note_outcome(struct forward *forward, int error)
{
    struct strings failures = {0};
    if (error != forward->last_error) {
        forward->last_error = error;
        forward_list_failure(forward, &failures, &failures);
    }
    if (failures.count > 0) {
        log_warning("%s", failures.items[0]);
    }
    strings_free(&failures);
}

struct forward *forward_open(struct network *network, const struct forward_route *route)
{
    struct forward *const forward = memory_allocate(sizeof *forward);
    *forward = (struct forward){.network = network, .route = *route};
    return forward;
}

void forward_listen(struct forward *forward)
{
    if (forward->listener != NULL) {
        return;
    }
    const struct forward_route *const route = &forward->route;
    const union socket_address name = address_to_socket(&route->address, route->target.port);
    struct socket_source *const source =
        route->kind == FORWARD_HOST_PORT ? forward->network->source : NULL;
    const int error = tcp_listen(&forward->listener, source, &name, on_connection);
    if (error == 0) {
        forward->listener->data = forward;
    }
    note_outcome(forward, error);
}

bool forward_routes_collide(const struct forward_route *first, const struct forward_route *second)
{
    return first->kind == second->kind && first->target.port == second->target.port &&
           address_equal(&first->address, &second->address);
}

bool forward_adopt(struct forward *forward, const struct forward_route *route)
{
    const bool fits = forward_routes_collide(&forward->route, route);
    if (fits) {
        forward->route = *route;
    }
    return fits;
}

uint16_t forward_published_port(const struct forward *forward)
{
    const bool listens = forward->route.kind == FORWARD_PUBLISHED && forward->listener != NULL;
    return listens ? forward->route.target.port : 0;
}

bool forward_leads_to_host(const struct forward *forward, uint16_t port)
{
    return forward->route.kind == FORWARD_HOST_PORT && forward->route.target.port == port;
}

void forward_close(struct forward *forward)
{
    tcp_close(&forward->listener);
    connections_end(&forward->waiting);
    free(forward);
}
