#include "runtime/egress/transparent_client.h"

#include "runtime/base/offload.h"
#include "runtime/egress/dial.h"
#include "runtime/egress/stream_copy.h"
#include "runtime/egress/survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { SURVEY_MS = 10000, SURVEYS_MAX = 128 };

enum transparent_client_state {
    TRANSPARENT_SURVEYING,
    TRANSPARENT_DIALLING_INSIDE,
    TRANSPARENT_DIALLING,
    TRANSPARENT_ANSWERING, /* The target is connected, and the program's handshake is under way. */
};

/* It can outlast its client, since a thread cannot be stopped. */
struct pending_survey {
    struct offload offload;
    struct survey survey;
    struct transparent_client *client; /* NULL once that has ended. */
};

struct transparent_client {
    enum transparent_client_state state;
    struct connection connection;
    LIST_ENTRY(transparent_client) link;
    struct transparent_listener *listener;
    struct proxy_listener *owner; /* Known after the survey. */
    struct handshake handshake;
    struct endpoint target;
    bool host_listens;
    struct pending_survey *pending;
    struct dial *dial;
    struct dial_observer observer;
    struct stream_copy_spec sockets;
};

static void forget(struct transparent_client *client)
{
    if (client->pending != NULL) {
        client->pending->client = NULL;
    }
    if (client->dial != NULL) {
        dial_cancel(client->dial);
    }
    tcp_close(&client->sockets.client);
    tcp_close(&client->sockets.server);
    connections_leave(&client->connection);
    LIST_REMOVE(client, link);
    free(client);
}

static void refuse(struct connection *connection)
{
    struct transparent_client *const client =
        CONTAINER_OF(connection, struct transparent_client, connection);
    handshake_refuse(client->listener->raw, &client->handshake);
    forget(client);
}

static void give_up(struct transparent_client *client, const char *cause)
{
    char *const explanation = dial_explain_failure(&client->target, cause);
    proxy_note_unreachable(client->owner, explanation);
    free(explanation);
    refuse(&client->connection);
}

static void on_answered(uv_connect_t *request, int status)
{
    const bool abandoned = uv_is_closing((uv_handle_t *)request->handle);
    struct transparent_client *const client = request->data;
    free(request);
    if (abandoned) {
        return;
    }
    if (status != 0) {
        refuse(&client->connection);
        return;
    }
    stream_copy_start(&client->sockets, &client->listener->network->relayed);
    client->sockets = (struct stream_copy_spec){0};
    forget(client);
}

static void answer(struct transparent_client *client, const struct dial_result *result)
{
    uv_tcp_t **const socket = &client->sockets.client;
    uv_connect_t *const request = memory_zeroed(sizeof *request);
    request->data = client;
    client->state = TRANSPARENT_ANSWERING;
    client->sockets.server = result->socket;
    client->sockets.destination = result->destination;
    int status = tcp_open(socket, client->listener->network->source, AF_INET);
    if (status == 0) {
        status =
            handshake_bind(tcp_descriptor((uv_stream_t *)*socket), &client->handshake)
                ? uv_tcp_connect(request, *socket,
                                 (const struct sockaddr *)&client->handshake.client, on_answered)
                : -errno;
    }
    if (status != 0) {
        free(request);
        give_up(client, uv_strerror(status));
    }
}

static void dial_target(struct transparent_client *client)
{
    client->state = TRANSPARENT_DIALLING;
    client->dial = proxy_dial(client->owner, &client->target, &client->observer);
}

static void on_dialled(struct dial_observer *observer, const struct dial_result *result)
{
    struct transparent_client *const client =
        CONTAINER_OF(observer, struct transparent_client, observer);
    const bool is_inside = client->state == TRANSPARENT_DIALLING_INSIDE;
    client->dial = NULL;
    if (result->socket != NULL) {
        proxy_note_reached(client->owner, result);
        answer(client, result);
    } else if (is_inside && client->host_listens) {
        dial_target(client);
    } else {
        if (result->refusal != NULL) {
            proxy_note_refusal(client->owner, &client->target, result->refusal);
        } else if (!is_inside) {
            proxy_note_unreachable(client->owner, result->failure);
        }
        refuse(&client->connection);
    }
}

/* A name for loopback means the sandbox's own, unless a rule gives it the host's. A forwarded port
 * is the host's too, and must not serve a name that its rule does not cover. */
static bool leads_inside(const struct network *network, const struct endpoint *target)
{
    return !network_forwards_port(network, target->port) &&
           (network->rules.everything ||
            hostname_rules_judge(&network->rules, target, NULL).verdict != HOST_ALLOWED);
}

static void run_survey(struct offload *offload)
{
    survey_run(&CONTAINER_OF(offload, struct pending_survey, offload)->survey);
}

static void on_surveyed(struct offload *offload, bool timed_out)
{
    const struct pending_survey *const pending =
        CONTAINER_OF(offload, struct pending_survey, offload);
    struct transparent_client *const client = pending->client;
    if (client == NULL) {
        return;
    }
    struct network *const network = client->listener->network;
    client->pending = NULL;
    client->owner = timed_out ? NULL : proxies_find(network, pending->survey.owner);
    if (client->owner == NULL) {
        refuse(&client->connection);
        return;
    }
    connections_leave(&client->connection);
    connections_join(&client->owner->waiting, &client->connection);
    if (!connections_have_room(&network->relayed, &client->owner->waiting)) {
        give_up(client, "the sandbox has too many connections open");
    } else if (pending->survey.is_local && leads_inside(network, &client->target)) {
        client->state = TRANSPARENT_DIALLING_INSIDE;
        client->host_listens = pending->survey.host_listens;
        client->dial = dial_inside(network->source, client->target.port, &client->observer);
    } else {
        dial_target(client);
    }
}

static void release_survey(struct offload *offload)
{
    struct pending_survey *const pending = CONTAINER_OF(offload, struct pending_survey, offload);
    free(pending->survey.commands);
    free(pending);
}

static bool is_held(const struct transparent_listener *listener, const struct handshake *handshake)
{
    const struct transparent_client *client = LIST_FIRST(&listener->clients);
    while (client != NULL && memcmp(&client->handshake, handshake, sizeof *handshake) != 0) {
        client = LIST_NEXT(client, link);
    }
    return client != NULL;
}

void transparent_client_start(struct transparent_listener *listener,
                              const struct handshake *handshake, const struct endpoint *target)
{
    /* With no room, the SYN goes unanswered, and the kernel sends it again. */
    if (is_held(listener, handshake) || listener->unowned.count >= SURVEYS_MAX) {
        return;
    }
    struct transparent_client *const client = memory_allocate(sizeof *client);
    struct pending_survey *const pending = memory_allocate(sizeof *pending);
    *client = (struct transparent_client){.connection.end = refuse,
                                          .listener = listener,
                                          .handshake = *handshake,
                                          .target = *target,
                                          .pending = pending,
                                          .observer = {.on_dialled = on_dialled}};
    *pending = (struct pending_survey){
        .offload = {.run = run_survey, .done = on_surveyed, .release = release_survey},
        .survey = {.target = *target, .client_port = ntohs(handshake->client.sin_port)},
        .client = client};
    pending->survey.command_count = proxies_list(listener->network, &pending->survey.commands);
    LIST_INSERT_HEAD(&listener->clients, client, link);
    connections_join(&listener->unowned, &client->connection);
    offload_perform(&pending->offload, SURVEY_MS);
}
