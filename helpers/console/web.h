/* Serves the page and its WebSocket with libwebsockets. Only a page that has sent the token is
 * answered. Each request runs on a thread of its own, so none can hold up another. */
#ifndef HELPERS_CONSOLE_WEB_H
#define HELPERS_CONSOLE_WEB_H

#include "helpers/console/listeners.h"
#include "runtime/base/secret.h"

struct site {
    struct listeners listeners;
    const char *host; /* NAME:PORT, as a browser puts it in the Host header. */
    struct secret token;
};

/* Takes the listeners. The site must stay. Returns false after logging. */
bool web_open(const struct site *site);

/* Returns only if libwebsockets fails. */
void web_serve(void);

#endif
