/* Client contexts and their messages. client.c has the side that connectors call, on any thread,
 * which only queues; dispatch.c has the side that the loop runs. */
#ifndef HOST_CORE_CONNECTORS_CLIENT_H
#define HOST_CORE_CONNECTORS_CLIENT_H

#include "host/core/connectors/handles.h"
#include "host/core/mcp/exchange.h"

enum submission_state { SUBMISSION_QUEUED, SUBMISSION_STARTED };

enum abandonment { ABANDONMENT_NONE, ABANDONMENT_ASKED, ABANDONMENT_DONE };

/* The header values follow it, in the same allocation. */
struct submission {
    struct handle handle;
    struct client *client;
    struct sonbal_message message;
    struct buffer body; /* Freed once it has started. */
    size_t cost;        /* What it counts for in the connector's unanswered_bytes. */
    enum submission_state state;
    enum abandonment abandonment;
    enum sonbal_abandon_reason reason;
    TAILQ_ENTRY(submission) link;
    TAILQ_ENTRY(submission) abandoned_link;
    struct exchange exchange;
};

TAILQ_HEAD(submissions, submission);

/* Everything but `peer` needs the lock. */
struct client {
    struct handle handle; /* Removed when the context is closed. */
    sonbal_client number;
    struct peer peer;
    struct submissions queued;
    struct submissions started;
    struct submissions abandoned; /* Those in ABANDONMENT_ASKED, by abandoned_link. */
    unsigned unanswered;
    bool paused;
    /* What it was sent during this pause, if its connector does not count unread replies itself. */
    ptrdiff_t unread_bytes;
    bool told_busy;
    bool due; /* It is in the loop's list of contexts to look at. */
    TAILQ_ENTRY(client) due_link;
    TAILQ_ENTRY(client) link;
};

/* Sets the table's functions for contexts and messages. */
void client_fill_table(struct sonbal_host *host);

/* These need the lock. */
bool client_has_room(const struct client *client);
void client_note_reply(struct client *client, size_t length);
void client_shut(struct client *client);
void submission_abandon(struct submission *submission, enum sonbal_abandon_reason reason);

#endif
