/* What the server must read from the disk or /proc before it can route a held connection. */
#ifndef RUNTIME_EGRESS_SURVEY_H
#define RUNTIME_EGRESS_SURVEY_H

#include "runtime/egress/endpoint.h"

#include <sys/types.h>

struct survey {
    struct endpoint target;
    uint16_t client_port;
    pid_t *commands; /* Process 1 of each command in the network, newest first. */
    size_t command_count;

    pid_t owner;       /* The command that has the socket, or else the newest. */
    bool is_local;     /* The target is a name for 127.0.0.1 or ::1. */
    bool host_listens; /* With is_local: the host has a server on that port. */
};

/* Fills in the last three. It blocks. */
void survey_run(struct survey *survey);

#endif
