/* Reads and rewrites the head of an HTTP/1 message. Bodies cross the proxy unchanged. Each head
 * that leaves says "Connection: close", so that a connection only ever serves the host that was
 * judged for it. All pure. */
#ifndef RUNTIME_EGRESS_HEAD_H
#define RUNTIME_EGRESS_HEAD_H

#include "runtime/egress/endpoint.h"

#include <http_parser.h>

/* http_parser_parse_url has 16-bit offsets. */
enum { HEAD_BYTES_MAX = 65535 };

enum head_state { HEAD_PARTIAL, HEAD_COMPLETE, HEAD_MALFORMED, HEAD_TOO_LARGE };

struct head;

struct head *head_create(enum http_parser_type type);
void head_free(struct head *head);

/* Takes what belongs to the head from the front of *data. */
enum head_state head_feed(struct head *head, struct bytes *data);

/* The rest are for a complete head. */
bool head_is_connect(const struct head *head);

/* Finds a request's target and, unless it is a CONNECT, appends the head to send there. Returns
 * NULL, or static text that says what is wrong. */
const char *head_route_request(const struct head *head, struct endpoint *target,
                               struct buffer *onward);

/* Turns what head_route_request appended into a request to a proxy, with the line `login`. The
 * proxy would serve a second request whatever its host, so no byte may follow this one's body.
 * Returns false if one has, or if the proxy would echo the login. */
bool head_address_to_proxy(struct head *head, const struct endpoint *target, const char *login,
                           struct buffer *onward);

int head_status(const struct head *head);

/* Appends a response's head. Returns true if it is the final one; after a 1xx, feed the next. */
bool head_pass_response(struct head *head, struct buffer *onward);

/* Whether the next bytes need head_check_chunks: the body is chunked and has not ended, or the
 * request is addressed to a proxy. */
bool head_expects_chunks(const struct head *head);

/* Follows the next bytes after the head. Returns false if they break the framing of its chunks,
 * or go past the end of a request to a proxy. */
bool head_check_chunks(struct head *head, struct bytes data);

/* The body of the 400 that a request with broken chunks gets. */
extern const char head_bad_chunks[];

/* Appends a whole response of the proxy's own, whose body is the line `text`. */
void head_append_error(struct buffer *response, enum http_status status, const char *text);

#endif
