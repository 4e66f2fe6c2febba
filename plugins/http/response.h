/* Everything that is written to a peer. */
#ifndef SONBAL_HTTP_RESPONSE_H
#define SONBAL_HTTP_RESPONSE_H

#include "net/stream.h"

/* What the connector answers by itself. */
enum answer {
    ANSWER_NONE,
    ANSWER_HEALTHY,
    ANSWER_PREFLIGHT,
    ANSWER_MALFORMED,
    ANSWER_CUT_SHORT,
    ANSWER_MISSING_HOST,
    ANSWER_REPEATED_HEADER,
    ANSWER_MISSING_TOKEN,
    ANSWER_WRONG_TOKEN,
    ANSWER_FOREIGN_ADDRESS,
    ANSWER_FOREIGN_HOST,
    ANSWER_FOREIGN_ORIGIN,
    ANSWER_NOT_FOUND,
    ANSWER_ONLY_GET,
    ANSWER_ONLY_POST,
    ANSWER_NOT_ACCEPTABLE,
    ANSWER_TOO_SLOW,
    ANSWER_BODY_TOO_LARGE,
    ANSWER_COMPRESSED,
    ANSWER_OTHER_EXPECTATION,
    ANSWER_HEAD_TOO_LARGE,
    ANSWER_OTHER_FRAMING,
    ANSWER_CROWDED,
    ANSWER_OVERLOADED,
    ANSWER_STOPPING,
    ANSWER_OTHER_VERSION,
};

/* How a request is to be answered. All zero suits one that could not be read. */
struct response_options {
    const char *origin; /* The entry of allowed_origins that may read the answer, or NULL. */
    bool keep_alive;
    bool is_old; /* HTTP/1.0, which has no chunks. nginx speaks it unless told otherwise. */
    bool head_only;
    bool takes_json;
    bool takes_events;
    bool names_events; /* Accept names them, and does not merely take anything. */
};

/* Why a peer is refused, if the answer is a 401 or a 403; otherwise NULL. */
const char *response_denial(enum answer answer);

void response_answer(struct net_stream *stream, const struct response_options *response_options,
                     enum answer answer);

/* The interim answer to "Expect: 100-continue". */
void response_continue(struct net_stream *stream);

/* A whole response that holds the host's reply. It may clear `keep_alive`. */
void response_reply(struct net_stream *stream, struct response_options *response_options,
                    const struct sonbal_output *reply);

/* An event stream: its head, which may clear `keep_alive`; one message, or a comment if `length` is
 * 0; and its end. */
void response_open_events(struct net_stream *stream, struct response_options *response_options,
                          const char *session_id);
void response_event(struct net_stream *stream, const struct response_options *response_options,
                    const char *message, size_t length);
void response_close_events(struct net_stream *stream,
                           const struct response_options *response_options);

#endif
