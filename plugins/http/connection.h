/* One peer's connection, which carries one request at a time. request.c reads each, exchange.c
 * takes it to the host and back, and this is the life cycle around them. */
#ifndef SONBAL_HTTP_CONNECTION_H
#define SONBAL_HTTP_CONNECTION_H

#include "http/response.h"
#include "http/server.h"
#include "net/http.h"

enum connection_state {
    CONNECTION_IDLE, /* Between requests. */
    CONNECTION_HEAD, /* Reading a head; a new connection starts here. */
    CONNECTION_BODY,
    CONNECTION_QUEUED,    /* The host is too busy to take the request yet. */
    CONNECTION_WAITING,   /* The host has it, and nothing has been sent. */
    CONNECTION_STREAMING, /* The host has it, and an event stream is open. */
    CONNECTION_SENDING,   /* The whole response is written, and is on its way out. */
    CONNECTION_CLOSING,   /* Our last words are written; input is discarded. */
    CONNECTION_ORPHANED,  /* Closed, and kept only for the host's reply to find. */
};

/* A peer that closed and one that only finished sending look alike. */
enum presence {
    PEER_PRESENT,
    PEER_SILENT, /* It will send no more. A quick answer may still reach it. */
    PEER_GONE,   /* The host has been told of a disconnect. */
};

struct connection {
    struct server *server;
    struct net_stream *stream;
    struct address peer;
    enum connection_state state;
    enum presence presence;
    enum rank priority; /* Its rank while it has no request under way. */
    struct place place;
    uv_timer_t timer;
    uint64_t deadline;       /* Of its state. */
    uint64_t next_look;      /* When the timer will expire, which is no later. */
    struct net_buffer early; /* Pipelined bytes. Taking them lets a close behind them be seen. */
    struct net_http request;
    struct response_options response_options;
    enum answer answer; /* admission_judge's verdict, kept until the request has been read. */
    bool must_be_brief; /* The request came when only the places for brief ones were free. */
    size_t body_bytes;  /* Its share of the server's. */
    size_t reply_bytes; /* What the host has been told is unread. */
    sonbal_request handle;
};

/* Takes over an accepted socket. */
void connection_open(struct server *server, int descriptor, const struct address *peer);

/* The one transition: it sets the state, with that state's rank and time limit. Entering the same
 * state again renews the limit. */
void connection_enter(struct connection *connection, enum connection_state state);

/* Tells the host how large a reply the connection holds, or 0 once it holds none. */
void connection_count_reply(struct connection *connection, size_t bytes);

/* Answers a request that will not be read to its end or served, and then closes. */
void connection_refuse(struct connection *connection, enum answer answer);

/* Gives up its place, with a refusal if the peer expects an answer. May free it. */
void connection_displace(struct connection *connection);

/* The server is stopping: closes it once what is due has been sent. May free it. */
void connection_stop(struct connection *connection);

/* Closes it now. It is freed before the next event, or after its reply if the host has its request.
 */
void connection_close(struct connection *connection);

#endif
