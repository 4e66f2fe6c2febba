#include "http/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { V4_OFFSET = 12, V4_BITS = 32, V6_BITS = 128 };

static struct in6_addr mapped(struct in_addr v4)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + V4_OFFSET, &v4, sizeof v4);
    return address;
}

bool address_parse(const char *text, size_t length, struct in6_addr *address)
{
    const bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    char bare[INET6_ADDRSTRLEN] = "";
    length -= bracketed ? 2 : 0;
    if (length >= sizeof bare) {
        return false;
    }
    memcpy(bare, text + bracketed, length);
    struct in_addr v4 = {htonl(INADDR_LOOPBACK)};
    if (!bracketed && (strcasecmp(bare, "localhost") == 0 || inet_pton(AF_INET, bare, &v4) == 1)) {
        *address = mapped(v4);
        return true;
    }
    return inet_pton(AF_INET6, bare, address) == 1;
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

bool address_in_range(const struct in6_addr *address, const struct address_range *range)
{
    const unsigned whole = range->bits / 8;
    const unsigned rest = range->bits % 8;
    if (IN6_IS_ADDR_V4MAPPED(address) != IN6_IS_ADDR_V4MAPPED(&range->base) ||
        memcmp(address, &range->base, whole) != 0) {
        return false;
    }
    return rest == 0 || (address->s6_addr[whole] ^ range->base.s6_addr[whole]) >> (8 - rest) == 0;
}

bool address_is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[V4_OFFSET] == 127);
}

/* Linux names the driver in sysfs, whatever the interface is called. */
static bool has_wireguard_driver(const char *interface)
{
    char text[256];
    snprintf(text, sizeof text, "/sys/class/net/%s/uevent", interface);
    FILE *const file = fopen(text, "re");
    if (file == NULL) {
        return false;
    }
    bool found = false;
    while (!found && fgets(text, sizeof text, file) != NULL) {
        found = strcmp(text, "DEVTYPE=wireguard\n") == 0;
    }
    fclose(file);
    return found;
}

/* Tailscale and wireguard-go use a plain tun device, so only the name tells what runs it. The flags
 * rule out an Ethernet device or a bridge that merely has such a name. */
static bool is_vpn(const struct ifaddrs *interface)
{
    const char *const name = interface->ifa_name;
    const bool is_named = strncmp(name, "tailscale", strlen("tailscale")) == 0 ||
                          strncmp(name, "wg", strlen("wg")) == 0;
    return (interface->ifa_flags & (IFF_POINTOPOINT | IFF_NOARP)) != 0 &&
           (is_named || has_wireguard_driver(name));
}

bool address_is_on_vpn(const struct in6_addr *address)
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0) {
        return false;
    }
    bool on_vpn = false;
    bool elsewhere = false;
    for (const struct ifaddrs *each = list; each != NULL; each = each->ifa_next) {
        const struct sockaddr *const socket = each->ifa_addr;
        if (socket == NULL || (socket->sa_family != AF_INET && socket->sa_family != AF_INET6)) {
            continue;
        }
        const struct in6_addr held = address_from_socket((const struct sockaddr_storage *)socket);
        if (memcmp(&held, address, sizeof held) == 0) {
            *(is_vpn(each) ? &on_vpn : &elsewhere) = true;
        }
    }
    freeifaddrs(list);
    return on_vpn && !elsewhere;
}

struct address_text address_format(const struct in6_addr *address)
{
    struct address_text result;
    char bare[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        inet_ntop(AF_INET, address->s6_addr + V4_OFFSET, result.text, sizeof result.text);
    } else {
        inet_ntop(AF_INET6, address, bare, sizeof bare);
        snprintf(result.text, sizeof result.text, "[%s]", bare);
    }
    return result;
}

struct in6_addr address_from_socket(const struct sockaddr_storage *socket)
{
    return socket->ss_family == AF_INET ? mapped(((const struct sockaddr_in *)socket)->sin_addr)
                                        : ((const struct sockaddr_in6 *)socket)->sin6_addr;
}

socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
                            struct sockaddr_storage *socket)
{
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&v4.sin_addr, address->s6_addr + V4_OFFSET, sizeof v4.sin_addr);
        memcpy(socket, &v4, sizeof v4);
        return sizeof v4;
    }
    const struct sockaddr_in6 v6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address};
    memcpy(socket, &v6, sizeof v6);
    return sizeof v6;
}
