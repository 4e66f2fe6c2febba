/* What has to be remembered of an MCP conversation so that a new server can take it over. Lines go
 * in, and what each side is to be sent comes out; there is no input or output here. */
#ifndef HOST_CLI_WRAP_CONVERSATION_H
#define HOST_CLI_WRAP_CONVERSATION_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum handshake {
    HANDSHAKE_NONE, /* Also for good, in the era that has none. */
    HANDSHAKE_ASKED,
    HANDSHAKE_DONE,
    HANDSHAKE_REPEATING, /* The client's lines must wait. */
    HANDSHAKE_REJECTED,  /* The new server would not take it. */
};

struct conversation {
    /* Whoever owns the conversation sends these on, and empties them. */
    struct buffer to_client;
    struct buffer to_server;

    enum handshake handshake;
    unsigned restarts;
    json_t *initialize;
    json_t *setup;      /* What else set the server's state, in order, keyed by what it set. */
    json_t *client_ids; /* Each side's unanswered requests. */
    json_t *server_ids;
};

void conversation_open(struct conversation *conversation);
void conversation_close(struct conversation *conversation);

/* A line passes byte for byte unless a restart calls for a change, even if it is not JSON. */
void conversation_from_client(struct conversation *conversation, struct bytes line);
void conversation_from_server(struct conversation *conversation, struct bytes line);

/* The server has gone and another follows: fails the requests that it left open, withdraws its
 * questions, and begins to repeat the handshake. */
void conversation_restart(struct conversation *conversation);

#endif
