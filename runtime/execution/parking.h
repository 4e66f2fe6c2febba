/* Parks descriptors in a socket's queue. They stay open while any process has that socket, until
 * one of those processes takes them out. */
#ifndef RUNTIME_EXECUTION_PARKING_H
#define RUNTIME_EXECUTION_PARKING_H

#include "runtime/task/wire.h"

/* Returns the socket, or -1 with errno set. The descriptors also stay the caller's. */
int parking_put(const struct descriptors *descriptors);

/* Takes them out, close-on-exec. Returns false and sets errno if the socket has none. */
bool parking_take(int socket, struct descriptors *descriptors);

#endif
