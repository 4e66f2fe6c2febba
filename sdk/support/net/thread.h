/* Starts threads that leave the server's signals to its loop. */
#ifndef NET_THREAD_H
#define NET_THREAD_H

#include <pthread.h>

/* pthread_create, for a thread that takes no signal but its own faults. Returns 0 or an errno. */
int net_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
