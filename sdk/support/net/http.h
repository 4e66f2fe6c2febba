/* Collects one HTTP/1 message at a time from libhttp-parser, and refuses the ambiguous framing
 * that net/framing.h describes. It does no input or output. */
#ifndef SONBAL_NET_HTTP_H
#define SONBAL_NET_HTTP_H

#include "net/buffer.h"
#include "net/framing.h"

#include <http_parser.h>

/* The most that a message's target and headers hold together. */
#define NET_HTTP_HEAD_MAX ((size_t)64 * 1024)

enum net_http_step {
    NET_HTTP_MORE, /* Every byte was used, and the message goes on. */
    /* The headers are here, and no body has been kept. `parser` has the method or status_code, the
     * version, and content_length (ULLONG_MAX if none was given). Feed the rest, which is never
     * empty. An offer to upgrade is ignored. */
    NET_HTTP_HEAD,
    NET_HTTP_DONE, /* The message is whole. Call net_http_next before feeding more. */
    /* After these, nothing more can be read from the connection. */
    NET_HTTP_MALFORMED,
    NET_HTTP_HEAD_TOO_LARGE,
    NET_HTTP_BODY_TOO_LARGE,
};

enum net_http_part { NET_HTTP_TARGET, NET_HTTP_NAME, NET_HTTP_VALUE, NET_HTTP_BODY };

struct net_http {
    http_parser parser;
    /* Without its chunking. The owner may drop bytes from it between feeds. */
    struct net_buffer body;
    /* Whether the connection can carry another message. Valid from NET_HTTP_HEAD on. */
    bool keep_alive;
    /* The owner sets this to have a body checked, but not kept. */
    bool discards_body;
    /* Private. */
    struct net_framing framing;
    size_t checked;         /* Bytes that `framing` has passed and the parser has yet to use. */
    struct net_buffer head; /* The target, then each name and value, with a NUL after each. */
    enum net_http_part part;
    enum net_http_step step;
};

void net_http_init(struct net_http *http, enum http_parser_type type, size_t body_limit);

/* Reads up to the next step, and says in `used` how many bytes that took. */
enum net_http_step net_http_feed(struct net_http *http, const char *bytes, size_t length,
                                 size_t *used);

/* A request's target as it was sent, such as "/mcp?a=b"; or a response's reason phrase. */
const char *net_http_target(const struct net_http *http);

/* The first value of a header, whatever its case, without surrounding blanks; or NULL. `count`, if
 * not NULL, gets how many there are. Valid from NET_HTTP_HEAD until net_http_next. */
const char *net_http_header(const struct net_http *http, const char *name, size_t *count);

struct net_http_field {
    const char *name;
    const char *value;
};

/* Moves `field`, which starts zeroed, to the next header. Returns false after the last one. */
bool net_http_next_field(const struct net_http *http, struct net_http_field *field);

/* Wipes the message, and gets ready for the next on the same connection. */
void net_http_next(struct net_http *http);

void net_http_free(struct net_http *http);

#endif
