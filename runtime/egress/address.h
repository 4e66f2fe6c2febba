/* Judges how far away an IP address is. */
#ifndef RUNTIME_EGRESS_ADDRESS_H
#define RUNTIME_EGRESS_ADDRESS_H

#include "net/address.h"

/* ADDRESS_INTERNAL is all the rest: private, link-local, metadata, multicast and reserved. */
enum address_reach { ADDRESS_PUBLIC, ADDRESS_LOOPBACK, ADDRESS_INTERNAL };

enum address_reach address_reach(const struct address *address);

#endif
