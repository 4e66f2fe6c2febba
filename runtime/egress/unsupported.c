/* In place of the files that need Linux. Other systems have no private network. */
#include "runtime/egress/transparent.h"

#include <errno.h>
#include <stddef.h>

struct transparent *transparent_open(struct network *network)
{
    (void)network;
    errno = ENOTSUP;
    return NULL;
}

void transparent_catch_up(struct transparent *transparent)
{
    (void)transparent;
}

void transparent_close(struct transparent *transparent)
{
    (void)transparent;
}
