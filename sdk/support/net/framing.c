#include "net/framing.h"

#include <ctype.h>

static bool is_blank(unsigned char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_control(unsigned char byte)
{
    return (byte < ' ' && byte != '\t') || byte == 0x7F;
}

/* For the byte at which a line may end. RFC 9112 lets a bare LF end a line of the head, which is
 * never passed on as it came. Chunks and trailers do cross the proxy unchanged, so they need CRLF.
 */
static enum net_framing_state end_line(struct net_framing *framing, unsigned char byte,
                                       enum net_framing_state next)
{
    framing->after_line_feed = next;
    if (byte == '\r') {
        return NET_FRAMING_LINE_FEED;
    }
    return byte == '\n' && !framing->is_chunked ? next : NET_FRAMING_INVALID;
}

static enum net_framing_state end_size_line(struct net_framing *framing, unsigned char byte)
{
    return end_line(framing, byte,
                    framing->chunk_left > 0 ? NET_FRAMING_DATA : NET_FRAMING_LINE_START);
}

static enum net_framing_state after_size(struct net_framing *framing, unsigned char byte)
{
    if (is_blank(byte)) {
        return NET_FRAMING_SIZE_END;
    }
    return byte == ';' ? NET_FRAMING_EXTENSION : end_size_line(framing, byte);
}

static enum net_framing_state add_digit(struct net_framing *framing, unsigned char byte)
{
    if (!isxdigit(byte) || framing->chunk_left > INT64_MAX / 16) {
        return NET_FRAMING_INVALID;
    }
    const int digit = isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10;
    framing->chunk_left = framing->chunk_left * 16 + (unsigned)digit;
    return NET_FRAMING_SIZE;
}

static enum net_framing_state in_extension(struct net_framing *framing, unsigned char byte)
{
    if (framing->state == NET_FRAMING_EXTENSION) {
        if (is_control(byte)) {
            return end_size_line(framing, byte);
        }
        return byte == '"' ? NET_FRAMING_QUOTED : NET_FRAMING_EXTENSION;
    }
    if (is_control(byte)) {
        return NET_FRAMING_INVALID;
    }
    if (framing->state == NET_FRAMING_QUOTED && (byte == '"' || byte == '\\')) {
        return byte == '"' ? NET_FRAMING_EXTENSION : NET_FRAMING_ESCAPED;
    }
    return NET_FRAMING_QUOTED;
}

static enum net_framing_state next_state(struct net_framing *framing, unsigned char byte)
{
    switch (framing->state) {
    case NET_FRAMING_START:
        return is_control(byte) ? end_line(framing, byte, NET_FRAMING_START) : NET_FRAMING_LINE;
    case NET_FRAMING_LINE:
        return is_control(byte) ? end_line(framing, byte, NET_FRAMING_LINE_START)
                                : NET_FRAMING_LINE;
    case NET_FRAMING_LINE_START:
        if (is_blank(byte)) {
            return NET_FRAMING_INVALID; /* This would be a folded header. */
        }
        return is_control(byte) ? end_line(framing, byte, NET_FRAMING_ENDED) : NET_FRAMING_LINE;
    case NET_FRAMING_SIZE_START:
        return add_digit(framing, byte);
    case NET_FRAMING_SIZE:
        return isxdigit(byte) ? add_digit(framing, byte) : after_size(framing, byte);
    case NET_FRAMING_SIZE_END:
        return after_size(framing, byte);
    case NET_FRAMING_EXTENSION:
    case NET_FRAMING_QUOTED:
    case NET_FRAMING_ESCAPED:
        return in_extension(framing, byte);
    case NET_FRAMING_DATA_END:
        return end_line(framing, byte, NET_FRAMING_SIZE_START);
    case NET_FRAMING_LINE_FEED:
        return byte == '\n' ? framing->after_line_feed : NET_FRAMING_INVALID;
    case NET_FRAMING_DATA:
    case NET_FRAMING_PLAIN_BODY:
    case NET_FRAMING_ENDED:
    case NET_FRAMING_INVALID:
        break;
    }
    return NET_FRAMING_INVALID;
}

size_t net_framing_check(struct net_framing *framing, const char *bytes, size_t length)
{
    size_t valid = framing->state == NET_FRAMING_PLAIN_BODY ? length : 0;
    while (valid < length && framing->state < NET_FRAMING_ENDED) {
        if (framing->state == NET_FRAMING_DATA) {
            const size_t count =
                framing->chunk_left < length - valid ? (size_t)framing->chunk_left : length - valid;
            valid += count;
            framing->chunk_left -= count;
            framing->state = framing->chunk_left > 0 ? NET_FRAMING_DATA : NET_FRAMING_DATA_END;
        } else {
            framing->state = next_state(framing, (unsigned char)bytes[valid]);
            valid += framing->state != NET_FRAMING_INVALID;
        }
    }
    return valid;
}

void net_framing_begin_body(struct net_framing *framing, bool is_chunked)
{
    const enum net_framing_state body =
        is_chunked ? NET_FRAMING_SIZE_START : NET_FRAMING_PLAIN_BODY;
    framing->is_chunked = is_chunked;
    framing->state = framing->state == NET_FRAMING_ENDED ? body : NET_FRAMING_INVALID;
}
