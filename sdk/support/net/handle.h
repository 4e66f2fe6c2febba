/* Ends an object that holds one libuv handle. */
#ifndef NET_HANDLE_H
#define NET_HANDLE_H

#include <stdlib.h>
#include <uv.h>

static inline void net_free_handle_data(uv_handle_t *handle)
{
    free(handle->data);
}

/* Closes `handle`, and frees `owner`, the allocation that holds it, once libuv is done with it. */
static inline void net_close_and_free(uv_handle_t *handle, void *owner)
{
    handle->data = owner;
    uv_close(handle, net_free_handle_data);
}

#endif
