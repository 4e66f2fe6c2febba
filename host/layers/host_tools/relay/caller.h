/* One connection to a relay, from its first frame to its exit status. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_CALLER_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_CALLER_H

#include "host/layers/host_tools/protocol/frame.h"
#include "host/layers/host_tools/relay/relay.h"

/* Embedded in whatever serves a caller. */
struct service {
    /* Optional. Nobody wants the answer. Call caller_finish all the same, now or later. */
    void (*on_hangup)(struct service *service);
    /* Optional. Takes a FRAME_INPUT, or returns false to hang up. */
    bool (*on_input)(struct service *service, struct bytes data);
    /* Optional. The backlog has gone. */
    void (*on_drained)(struct service *service);
};

enum caller_phase { CALLER_READING, CALLER_READING_VARIABLES, CALLER_SERVED, CALLER_FINISHED };
enum line_state { LINE_OPEN, LINE_CLOSING, LINE_CLOSED };

struct caller {
    struct relay *relay;
    struct strings words;     /* Of its first frame, after the version. */
    struct strings variables; /* Of a call: its whole environment, which no log may show. */
    bool has_input;
    bool is_helper; /* It is git's helper on the host, and no command. */
    /* The serial number and the events_sender of the command that made the connection. They are 0
     * and NULL if that is unknown, as for a caller on another machine. */
    uint64_t topic;
    json_t *sender;
    struct service *service; /* Whoever serves it may set this. */

    LIST_ENTRY(caller) link;
    enum caller_phase phase;
    enum line_state line;
    uv_pipe_t pipe;
    uv_timer_t timer;
    uv_write_t write;
    struct buffer received;
    struct buffer variable_text;
    struct buffer queued;
    struct buffer writing;
};

void caller_accept(struct relay *relay, uv_stream_t *listener);

/* Makes a connection for the git helper that serves `served`, and returns the helper's end, or -1.
 */
int caller_connect_helper(const struct caller *served);

void callers_hang_up(struct relay *relay);

static inline bool caller_is_gone(const struct caller *caller)
{
    return caller->line != LINE_OPEN;
}

void caller_send(struct caller *caller, enum frame_kind kind, struct bytes payload);

/* How many bytes were sent to it that its socket has had no room for. */
size_t caller_backlog(const struct caller *caller);

/* Sends a line for its standard error, with control characters escaped. */
void caller_say(struct caller *caller, const char *format, ...) PRINTF_LIKE(2, 3);

/* As events_record, with the relay's root and the caller's sender. */
void caller_record(const struct caller *caller, const char *event, json_t *fields);

/* Each ends the service, after which the caller must not be used. The second gives the connection
 * as a descriptor that blocks, or -1. */
void caller_finish(struct caller *caller, int status);
int caller_detach(struct caller *caller);

/* The services, one for each kind of first frame. */
void serve_call(struct caller *caller);
void serve_gh_requests(struct caller *caller);
void serve_list(struct caller *caller);
void serve_push(struct caller *caller);
void serve_request(struct caller *caller);

#endif
