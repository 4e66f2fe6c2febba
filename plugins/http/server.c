#include "http/server.h"

#include "http/connection.h"
#include "http/exchange.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DENIAL_LOG_INTERVAL_MS = 10000 };

static void on_accepted(void *owner, int descriptor, const struct address *peer)
{
    struct server *const server = owner;
    connection_open(server, descriptor, peer);
    struct connection *surplus;
    while ((surplus = connection_table_surplus(&server->connection_table)) != NULL) {
        connection_displace(surplus);
    }
}

static void on_ready(void *owner, sonbal_client client)
{
    const struct server *const server = owner;
    (void)client;
    connection_table_visit(&server->connection_table, RANK_WORKING, exchange_retry);
}

static void visit_all(const struct server *server, void (*visit)(struct connection *connection))
{
    for (int rank = RANK_LEAVING; rank < RANK_COUNT; rank++) {
        connection_table_visit(&server->connection_table, (enum rank)rank, visit);
    }
}

static void on_stop(void *owner)
{
    struct server *const server = owner;
    server->state = SERVER_STOPPING;
    net_listener_close(server->listener);
    server->listener = NULL;
    visit_all(server, connection_stop);
    server_settle(server);
}

static const struct net_loop_events events = {
    .reply = exchange_on_reply,
    .notification = exchange_on_notification,
    .ready = on_ready,
    .stop = on_stop,
};

static const char *cure_for(int error)
{
    switch (error) {
    case EADDRINUSE:
        return "stop the program that has this port, or choose another with --port";
    case EACCES:
        return "choose a port above 1023 with --port";
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
        return "give one of this machine's addresses with --host";
    default:
        return "check --host, and the limit on open files";
    }
}

struct finding server_listen(struct server *server)
{
    const struct config *const config = &server->config;
    const struct address_text name = address_format(&config->address);
    const union socket_address address = address_to_socket(&config->address, config->port);
    connection_table_init(&server->connection_table, config->max_connections);
    server->loop = net_loop_create(&events, server);
    if (server->loop != NULL) {
        net_loop_count_mail(server->loop, server->host);
        server->listener = net_listener_open(server->loop, &address, on_accepted, server);
    }
    if (server->listener == NULL) {
        const int error = errno;
        return finding_make(SONBAL_CHECK_FAILED, cure_for(error), "cannot listen on %s:%u: %s",
                            name.text, config->port, strerror(error));
    }
    return finding_make(SONBAL_CHECK_OK, NULL, "%s://%s:%u/mcp",
                        config->tls_certificate != NULL ? "https" : "http", name.text,
                        net_listener_port(server->listener));
}

void server_log_denial(struct server *server, const struct address *peer, const char *reason,
                       const char *detail)
{
    const uint64_t now = net_now();
    if (now >= server->quiet_until) {
        server->quiet_until = now + DENIAL_LOG_INTERVAL_MS;
        if (detail == NULL) {
            net_log(server->host, SONBAL_LOG_WARNING, "refused %s: %s", address_format(peer).text,
                    reason);
        } else {
            net_log(server->host, SONBAL_LOG_WARNING, "refused %s (%.300s): %s",
                    address_format(peer).text, detail, reason);
        }
    }
}

void server_log_lost_reply(const struct server *server, const struct address *peer, size_t unsent)
{
    net_log(server->host, SONBAL_LOG_WARNING,
            "dropped the last %zu bytes of a reply to %s, which left or stopped reading; its "
            "request was carried out",
            unsent, address_format(peer).text);
}

void server_settle(struct server *server)
{
    if (server->state == SERVER_STOPPING && connection_table_is_empty(&server->connection_table)) {
        server->state = SERVER_STOPPED;
        server->host->stopped(server->host);
    }
}

void server_free(struct server *server)
{
    server->state = SERVER_STOPPED;
    if (server->loop != NULL) {
        visit_all(server, connection_close);
        net_listener_close(server->listener);
        net_loop_destroy(server->loop);
    }
    SSL_CTX_free(server->tls);
    config_free(&server->config);
    free(server);
}
