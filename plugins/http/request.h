/* Reading one request from a connection. Its body is kept only after admission_judge has passed it.
 */
#ifndef SONBAL_HTTP_REQUEST_H
#define SONBAL_HTTP_REQUEST_H

#include "http/connection.h"

/* Reads some of the bytes, and says how many. A whole request is answered or submitted. */
size_t request_feed(struct connection *connection, const char *bytes, size_t length);

/* Wipes the request's head and body. */
void request_forget(struct connection *connection);

#endif
