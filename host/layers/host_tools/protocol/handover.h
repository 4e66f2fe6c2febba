/* A task has one input, and gh's helper needs two: its caller's connection for gh's requests, and
 * the input for gh. Its standard input is therefore a socket in which both are parked. */
#ifndef HOST_LAYERS_HOST_TOOLS_PROTOCOL_HANDOVER_H
#define HOST_LAYERS_HOST_TOOLS_PROTOCOL_HANDOVER_H

#include <stdbool.h>

/* In the server: returns that socket, or -1 with errno set. Both descriptors stay the caller's, and
 * -1 stands for /dev/null. */
int handover_give(int gh_requests, int input);

/* In the helper: makes the connection its standard input. Returns false and sets errno if it
 * cannot. */
bool handover_take(void);

/* After that: the input for gh, which is close-on-exec. */
int handover_input(void);

#endif
