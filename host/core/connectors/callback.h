/* Knows which connector's code the loop thread is in, so that the log can name one that blocks the
 * loop, crashes or exits. */
#ifndef HOST_CORE_CONNECTORS_CALLBACK_H
#define HOST_CORE_CONNECTORS_CALLBACK_H

#include "host/core/connectors/connector.h"

/* A callback is reported once it has run for this long. */
enum { CALLBACK_BLOCKING_MS = 500 };

/* Starts the thread that watches for blocking, and catches the signals of a crash. Call it once, on
 * the loop thread, after every connector is loaded. */
void callback_watch(void);

/* These go around each call into a connector, and do not nest. `name` is a literal. */
void callback_enter(struct connector *connector, const char *name);
void callback_leave(void);

#endif
