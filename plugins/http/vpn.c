#include "http/vpn.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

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

bool address_is_on_vpn(const struct address *address)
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
        const struct address held = address_from_socket(socket);
        if (address_equal(&held, address)) {
            *(is_vpn(each) ? &on_vpn : &elsewhere) = true;
        }
    }
    freeifaddrs(list);
    return on_vpn && !elsewhere;
}
