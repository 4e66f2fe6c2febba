/* A view of bytes that belong to someone else. */
#ifndef SONBAL_NET_BYTES_H
#define SONBAL_NET_BYTES_H

#include <stddef.h>

struct bytes {
    const char *data;
    size_t length;
};

#endif
