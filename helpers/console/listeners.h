/* The console's sockets on loopback. libwebsockets 4.1 listens on every address when it is given
 * 127.0.0.1, so it only adopts connections from these. */
#ifndef HELPERS_CONSOLE_LISTENERS_H
#define HELPERS_CONSOLE_LISTENERS_H

#include <stdbool.h>
#include <stdint.h>

enum { LISTENER_IPV4, LISTENER_IPV6, LISTENER_COUNT };

struct listeners {
    int sockets[LISTENER_COUNT]; /* The second is -1 on a machine without ::1. */
    uint16_t port;
};

/* With port 0, it picks a free one. Returns false and sets errno. */
bool listeners_open(struct listeners *listeners, uint16_t port);

#endif
