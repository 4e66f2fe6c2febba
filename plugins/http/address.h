/* IP addresses and ranges. IPv4 is held in its mapped IPv6 form, so each address has one value. */
#ifndef SONBAL_HTTP_ADDRESS_H
#define SONBAL_HTTP_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

struct address_range {
    struct in6_addr base;
    unsigned bits;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 2];
};

/* Reads `length` bytes of "127.0.0.1", "::1", "[::1]" or "localhost". Looks up no name. */
bool address_parse(const char *text, size_t length, struct in6_addr *address);

/* Reads an address, or an address with "/BITS". */
bool address_parse_range(const char *text, struct address_range *range);

/* An IPv6 range, even "::/0", holds no IPv4 address. */
bool address_in_range(const struct in6_addr *address, const struct address_range *range);

bool address_is_loopback(const struct in6_addr *address);

/* Whether this machine has the address on a WireGuard or Tailscale interface. An address's range
 * proves nothing, because carriers use Tailscale's range too. */
bool address_is_on_vpn(const struct in6_addr *address);

/* As in a URL: IPv6 has brackets. */
struct address_text address_format(const struct in6_addr *address);

struct in6_addr address_from_socket(const struct sockaddr_storage *socket);

/* Fills in `socket` in the address's own family, and returns its length. */
socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
                            struct sockaddr_storage *socket);

#endif
