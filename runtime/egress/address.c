#include "runtime/egress/address.h"

#include "runtime/base/memory.h"

#include <string.h>

enum { V4_OFFSET = 12, SIX_TO_FOUR_OFFSET = 2 };

static const char *const internal4[] = {
    "0.0.0.0/8",        /* This host. */
    "10.0.0.0/8",       /* Private. */
    "100.64.0.0/10",    /* Carrier NAT, overlay networks, Alibaba's metadata. */
    "127.0.0.0/8",      /* Loopback, behind a translator. */
    "168.63.129.16/32", /* Azure's platform services. */
    "169.254.0.0/16",   /* Link-local, and most clouds' metadata. */
    "172.16.0.0/12",    /* Private. */
    "192.0.0.0/24",     /* Protocol assignments. */
    "192.168.0.0/16",   /* Private. */
    "198.18.0.0/15",    /* Benchmarking. */
    "224.0.0.0/3",      /* Multicast, reserved and broadcast. */
};

static const char global_unicast[] = "2000::/3";
static const char teredo[] = "2001::/32";
static const char six_to_four[] = "2002::/16";
static const char nat64[] = "64:ff9b::/96";

static bool is_within(const struct address *address, const char *block)
{
    struct address_range range;
    return address_parse_range(block, &range) && address_in_range(address, &range);
}

static enum address_reach reach_of_v4(const uint8_t *octets)
{
    struct address address = address_loopback4;
    memcpy(address.bits.s6_addr + V4_OFFSET, octets, sizeof(struct in_addr));
    for (size_t index = 0; index < COUNT_OF(internal4); index++) {
        if (is_within(&address, internal4[index])) {
            return ADDRESS_INTERNAL;
        }
    }
    return ADDRESS_PUBLIC;
}

enum address_reach address_reach(const struct address *address)
{
    if (address_is_loopback(address)) {
        return ADDRESS_LOOPBACK;
    }
    /* These three lead to the IPv4 address that they carry. */
    if (IN6_IS_ADDR_V4MAPPED(&address->bits) || is_within(address, nat64)) {
        return reach_of_v4(address->bits.s6_addr + V4_OFFSET);
    }
    if (is_within(address, six_to_four)) {
        return reach_of_v4(address->bits.s6_addr + SIX_TO_FOUR_OFFSET);
    }
    return is_within(address, global_unicast) && !is_within(address, teredo) ? ADDRESS_PUBLIC
                                                                             : ADDRESS_INTERNAL;
}
