#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { V4_OFFSET = 12, V4_BITS = 32, V6_BITS = 128 };

const struct address address_loopback4 = {.bits.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
const struct address address_loopback6 = {.bits.s6_addr = {[15] = 1}};

bool address_parse(const char *text, size_t length, struct address *address)
{
    const bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    char bare[INET6_ADDRSTRLEN] = "";
    length -= bracketed ? 2 : 0;
    if (length >= sizeof bare) {
        return false;
    }
    memcpy(bare, text + bracketed, length);
    *address = address_loopback4;
    return (!bracketed && (strcasecmp(bare, "localhost") == 0 ||
                           inet_pton(AF_INET, bare, address->bits.s6_addr + V4_OFFSET) == 1)) ||
           inet_pton(AF_INET6, bare, &address->bits) == 1;
}

bool address_parse_range(const char *text, struct address_range *range)
{
    const size_t length = strcspn(text, "/");
    range->bits = V6_BITS;
    if (!address_parse(text, length, &range->base)) {
        return false;
    }
    if (text[length] == '\0') {
        return true;
    }
    const char *const digits = text + length + 1;
    const unsigned width = memchr(text, ':', length) != NULL ? V6_BITS : V4_BITS;
    const unsigned long bits = strtoul(digits, NULL, 10);
    range->bits = V6_BITS - width + (unsigned)bits;
    return digits[0] != '\0' && digits[strspn(digits, "0123456789")] == '\0' && bits <= width;
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;
    char bare[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(&address->bits)) {
        inet_ntop(AF_INET, address->bits.s6_addr + V4_OFFSET, result.text, sizeof result.text);
    } else {
        inet_ntop(AF_INET6, &address->bits, bare, sizeof bare);
        snprintf(result.text, sizeof result.text, "[%s]", bare);
    }
    return result;
}

bool address_in_range(const struct address *address, const struct address_range *range)
{
    const unsigned whole = range->bits / 8;
    const unsigned rest = range->bits % 8;
    if (IN6_IS_ADDR_V4MAPPED(&address->bits) != IN6_IS_ADDR_V4MAPPED(&range->base.bits) ||
        memcmp(address, &range->base, whole) != 0) {
        return false;
    }
    return rest == 0 ||
           (address->bits.s6_addr[whole] ^ range->base.bits.s6_addr[whole]) >> (8 - rest) == 0;
}

bool address_equal(const struct address *first, const struct address *second)
{
    return memcmp(first->bits.s6_addr, second->bits.s6_addr, sizeof first->bits.s6_addr) == 0;
}

bool address_is_loopback(const struct address *address)
{
    return IN6_IS_ADDR_LOOPBACK(&address->bits) ||
           (IN6_IS_ADDR_V4MAPPED(&address->bits) && address->bits.s6_addr[V4_OFFSET] == 127);
}

struct address address_from_socket(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET6) {
        return (struct address){((const struct sockaddr_in6 *)socket)->sin6_addr};
    }
    struct address address = address_loopback4;
    memcpy(address.bits.s6_addr + V4_OFFSET, &((const struct sockaddr_in *)socket)->sin_addr,
           sizeof(struct in_addr));
    return address;
}

union socket_address address_to_socket(const struct address *address, uint16_t port)
{
    union socket_address socket = {.v6 = {0}};
    if (IN6_IS_ADDR_V4MAPPED(&address->bits)) {
        socket.v4.sin_family = AF_INET;
        socket.v4.sin_port = htons(port);
        memcpy(&socket.v4.sin_addr, address->bits.s6_addr + V4_OFFSET, sizeof socket.v4.sin_addr);
    } else {
        socket.v6.sin6_family = AF_INET6;
        socket.v6.sin6_port = htons(port);
        socket.v6.sin6_addr = address->bits;
    }
    return socket;
}

socklen_t address_socket_length(const union socket_address *socket)
{
    return socket->any.sa_family == AF_INET ? sizeof socket->v4 : sizeof socket->v6;
}
