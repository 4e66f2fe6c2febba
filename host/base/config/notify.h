/* Tells systemd how the service is doing, if NOTIFY_SOCKET is set. None of these blocks. */
#ifndef HOST_BASE_CONFIG_NOTIFY_H
#define HOST_BASE_CONFIG_NOTIFY_H

/* Call it before any thread starts. */
void notify_open(void);

/* Any thread. */
void notify_ready(void);
void notify_stopping(void);
void notify_status(const char *text);

#endif
