/* Unix sockets whose names are in no file system. Only Linux has them. A name has up to 107 bytes.
 */
#ifndef RUNTIME_SYSTEM_ABSTRACT_H
#define RUNTIME_SYSTEM_ABSTRACT_H

#include <sys/types.h>

/* Returns a non-blocking listener, or -1 if the name is taken. */
int abstract_listen(const char *name);

/* The process that listens on `name`, if it is this user's and in sight; otherwise 0. */
pid_t abstract_find_listener(const char *name);

#endif
