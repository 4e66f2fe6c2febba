/* Tells whether a process of some sandboxed work listens on a TCP port. It reads the
 * kernel's table of sockets, since a trial connection would use up a server that accepts only one,
 * as a debugger does. */
#ifndef HOST_LAYERS_SANDBOX_PORT_WATCH_H
#define HOST_LAYERS_SANDBOX_PORT_WATCH_H

#include "host/core/work/work.h"

enum port_watch_state {
    PORT_WATCH_UNKNOWN,
    PORT_WATCH_CLOSED,
    PORT_WATCH_TAKEN, /* There is a listener, but none of the work's processes was seen to hold it.
                       */
    PORT_WATCH_LISTENING,
};

struct port_watch;

/* For work that runs in the sandbox now, and that outlasts the watch. Gives NULL and sets errno. */
struct port_watch *port_watch_create(const struct work *work, uint16_t port);

/* Returns what the last look found, and has a worker thread look again if that is due. */
enum port_watch_state port_watch_look(struct port_watch *watch);

void port_watch_free(struct port_watch *watch);

#endif
