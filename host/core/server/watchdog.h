/* Ends the process when code that it does not control, such as a connector's, never returns. The
 * keepers then see the server go, and end every tree. */
#ifndef HOST_CORE_SERVER_WATCHDOG_H
#define HOST_CORE_SERVER_WATCHDOG_H

/* `message` is a whole line, and must stay valid. */
void watchdog_open(const char *message);

/* Starts the count, unless it is running. Any thread, and safe in a signal handler. */
void watchdog_arm(unsigned milliseconds);

void watchdog_disarm(void);

#endif
