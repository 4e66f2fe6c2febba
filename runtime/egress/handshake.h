/* Holds the TCP connections that leave a private network until the server has decided on them.
 *
 * The network routes every foreign IPv4 address to its loopback interface. The kernel cannot answer
 * from an address that it does not have, so a SYN gets neither a SYN-ACK nor a reset, even if a job
 * listens on that port, and the program's connect() waits. The server reads the SYN from a raw
 * socket. It refuses with a reset, or accepts by connecting back from the foreign address, which is
 * TCP's simultaneous open (RFC 9293, section 3.5). From then on the two sockets are an ordinary
 * loopback connection. None of this needs netfilter, a TUN device or any other kernel module. */
#ifndef RUNTIME_EGRESS_HANDSHAKE_H
#define RUNTIME_EGRESS_HANDSHAKE_H

#include "runtime/egress/address.h"
#include "runtime/egress/source.h"

struct handshake {
    struct sockaddr_in client;
    struct sockaddr_in target;
    uint32_t sequence;
};

enum handshake_event {
    HANDSHAKE_NONE,   /* There is nothing more to read. */
    HANDSHAKE_HELD,   /* A SYN for a foreign address. The kernel repeats it while it waits. */
    HANDSHAKE_CLOSED, /* The kernel refused a connection to `target`, on the network's loopback. */
};

/* Returns the raw socket for the other functions, or -1 with errno set. */
int handshake_open(struct socket_source *source);

enum handshake_event handshake_read(int raw, struct handshake *handshake);

/* The program's connect() fails with ECONNREFUSED. */
void handshake_refuse(int raw, const struct handshake *handshake);

/* Binds a fresh TCP socket of the network to the target's address and port. Connecting it to the
 * client then completes the handshake. Returns false and sets errno. */
bool handshake_bind(int socket, const struct handshake *handshake);

#endif
