/* Brief messages, which the host answers without waiting for anything. They may use a few places
 * that long requests cannot, so that a client can still connect, ping and cancel when another
 * client has taken all the rest. */
#ifndef SONBAL_HTTP_BRIEF_H
#define SONBAL_HTTP_BRIEF_H

#include "net/http.h"

/* Judges a head: whether its body is short and comes without being asked for. */
bool brief_is_possible(const struct net_http *request);

/* Judges a whole request. */
bool brief_is_message(const struct net_http *request);

#endif
