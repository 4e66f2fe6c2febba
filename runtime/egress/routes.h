/* The address and the routes of a private network. They all lead to its loopback interface. */
#ifndef RUNTIME_EGRESS_ROUTES_H
#define RUNTIME_EGRESS_ROUTES_H

#include "runtime/egress/source.h"

#include <stdbool.h>

/* 198.18.0.1, from the range that RFC 2544 keeps off the Internet. getaddrinfo(AI_ADDRCONFIG) gives
 * IPv4 answers only on a machine that has an address other than 127.0.0.1. */
#define ROUTES_OWN_ADDRESS 0xc6120001U

enum { DNS_PORT = 53 };

/* Gives the network its own address, and a default route for TCP and for DNS over UDP. Anything
 * else still fails with ENETUNREACH. Returns false and sets errno. */
bool routes_install(struct socket_source *source);

#endif
