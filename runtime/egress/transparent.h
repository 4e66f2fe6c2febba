/* The way out of a private network for programs that do not use the proxy. Their connections are
 * held (handshake.h), traced to a host (names.h) and a command, and dialled as the proxy's are. */
#ifndef RUNTIME_EGRESS_TRANSPARENT_H
#define RUNTIME_EGRESS_TRANSPARENT_H

struct network;
struct transparent;

/* Gives NULL and sets errno on failure. */
struct transparent *transparent_open(struct network *network);

/* Reads the packets that are waiting, without waiting for the event loop. */
void transparent_catch_up(struct transparent *transparent);

/* Established connections go on. */
void transparent_close(struct transparent *transparent);

#endif
