/* The UDP socket on which a private network's DNS queries arrive, whatever their address. */
#ifndef RUNTIME_EGRESS_NAME_SERVER_H
#define RUNTIME_EGRESS_NAME_SERVER_H

#include "runtime/egress/names.h"
#include "runtime/egress/source.h"

/* Returns the socket, or -1 with errno set. */
int name_server_open(struct socket_source *source);

/* Answers one query, and gives what names_answer returned. Returns false if none was waiting. */
bool name_server_answer(int socket, struct names *names, const char **named);

#endif
