/* A socket belongs for good to the network namespace in which it was made. That lets the server,
 * which stays outside, listen and connect inside a sandbox. */
#ifndef RUNTIME_EGRESS_SOURCE_H
#define RUNTIME_EGRESS_SOURCE_H

/* Embedded in whatever holds the namespace. */
struct socket_source {
    /* As socket(2) in the namespace. The socket is non-blocking and close-on-exec. */
    int (*make)(struct socket_source *source, int family, int type, int protocol);
};

#endif
