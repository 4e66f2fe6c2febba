/* Tells whether an address is reached only through an encrypted tunnel. */
#ifndef SONBAL_HTTP_VPN_H
#define SONBAL_HTTP_VPN_H

#include "net/address.h"

/* Whether this machine has the address on a WireGuard or Tailscale interface. An address's range
 * proves nothing, because carriers use Tailscale's range too. */
bool address_is_on_vpn(const struct address *address);

#endif
