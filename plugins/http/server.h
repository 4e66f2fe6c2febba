/* The listening socket, and what its connections share. Once the loop has started, all of it
 * belongs to the loop's thread. */
#ifndef SONBAL_HTTP_SERVER_H
#define SONBAL_HTTP_SERVER_H

#include "http/config.h"
#include "http/connection_table.h"
#include "http/token.h"
#include "net/listener.h"
#include "net/tls.h"

enum server_state { SERVER_SERVING, SERVER_STOPPING, SERVER_STOPPED };

struct server {
    const struct sonbal_host *host;
    struct config config;
    struct token token;
    SSL_CTX *tls; /* NULL for plain HTTP. */
    struct net_loop *loop;
    struct net_listener *listener;
    sonbal_client client; /* One for all, since a session may use many connections. */
    enum server_state state;
    struct connection_table connection_table;
    size_t body_bytes;    /* Held by all connections together. */
    uint64_t quiet_until; /* When the next denial may be logged. */
};

/* Makes the loop and binds the configured address. The finding of a success names the URL. */
struct finding server_listen(struct server *server);

/* Logs why a peer was denied, unless another denial was logged lately. `detail` may be NULL. */
void server_log_denial(struct server *server, const struct address *peer, const char *reason,
                       const char *detail);

/* Logs that a connection is closing with part of the host's reply unsent. */
void server_log_lost_reply(const struct server *server, const struct address *peer, size_t unsent);

/* Tells the host that the stop is complete, if there is one and no connection is left. */
void server_settle(struct server *server);

/* Frees a server, however much of it was set up. Its loop must not be running. */
void server_free(struct server *server);

#endif
