/* Checks the line ends and the chunks of an HTTP/1 message before libhttp-parser reads them.
 *
 * That parser takes any byte for the LF after a CR, takes any two bytes for the end of a chunk, and
 * joins folded headers. Another program on the same path may read those bytes differently, which is
 * how requests are smuggled. The check keeps its state between calls, so its verdict does not
 * depend on how the bytes are split. */
#ifndef SONBAL_NET_FRAMING_H
#define SONBAL_NET_FRAMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum net_framing_state {
    NET_FRAMING_START, /* Empty lines may come before a message. */
    NET_FRAMING_LINE,
    NET_FRAMING_LINE_START,
    NET_FRAMING_SIZE_START,
    NET_FRAMING_SIZE,
    NET_FRAMING_SIZE_END, /* Blanks may follow a chunk's size. */
    NET_FRAMING_EXTENSION,
    NET_FRAMING_QUOTED,
    NET_FRAMING_ESCAPED,
    NET_FRAMING_DATA,
    NET_FRAMING_DATA_END,
    NET_FRAMING_LINE_FEED, /* The last byte was a CR. */
    NET_FRAMING_PLAIN_BODY,
    NET_FRAMING_ENDED, /* The head, or a chunked body, is over. */
    NET_FRAMING_INVALID,
};

/* A zeroed one is ready for a message. Its members are private. */
struct net_framing {
    enum net_framing_state state;
    enum net_framing_state after_line_feed;
    bool is_chunked;
    uint64_t chunk_left;
};

/* Returns how many of the bytes are valid. It stops before an invalid byte, after the head, and
 * after a chunked body. From there it returns 0, unless net_framing_begin_body is called. */
size_t net_framing_check(struct net_framing *framing, const char *bytes, size_t length);

/* Goes on from the end of the head. */
void net_framing_begin_body(struct net_framing *framing, bool is_chunked);

#endif
