/* IP addresses and ranges. Every function is pure, and none looks up a name. */
#ifndef SONBAL_NET_ADDRESS_H
#define SONBAL_NET_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* IPv4 is held in its mapped form, so ::ffff:127.0.0.1 and 127.0.0.1 are one address. */
struct address {
    struct in6_addr bits;
};

extern const struct address address_loopback4;
extern const struct address address_loopback6;

struct address_range {
    struct address base;
    unsigned bits;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 2];
};

/* Its family is AF_INET or AF_INET6. */
union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads `length` bytes of "127.0.0.1", "::1", "[::1]" or "localhost". */
bool address_parse(const char *text, size_t length, struct address *address);

/* Reads an address, or an address with "/BITS". */
bool address_parse_range(const char *text, struct address_range *range);

/* As in a URL: IPv6 has brackets. */
struct address_text address_format(const struct address *address);

/* An IPv6 range, even "::/0", holds no IPv4 address. */
bool address_in_range(const struct address *address, const struct address_range *range);

bool address_equal(const struct address *first, const struct address *second);
bool address_is_loopback(const struct address *address);

/* The address in an AF_INET or AF_INET6 socket address. */
struct address address_from_socket(const struct sockaddr *socket);
union socket_address address_to_socket(const struct address *address, uint16_t port);

/* The length that bind and connect must be given. */
socklen_t address_socket_length(const union socket_address *socket);

#endif
