#include "runtime/egress/lookup.h"

#include "runtime/base/memory.h"
#include "runtime/base/offload.h"
#include "runtime/egress/connection.h"

#include <stdlib.h>
#include <string.h>

struct lookup {
    uv_getaddrinfo_t request;
    struct lookup_observer *observer; /* NULL once cancelled. */
};

static unsigned pending;

static void take_next(const struct addrinfo **cursor, int family, struct address_list *found)
{
    while (*cursor != NULL && (*cursor)->ai_family != family) {
        *cursor = (*cursor)->ai_next;
    }
    if (*cursor != NULL && found->count < LOOKUP_ADDRESSES_MAX) {
        found->items[found->count++] = address_from_socket((*cursor)->ai_addr);
        *cursor = (*cursor)->ai_next;
    }
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *answers)
{
    struct lookup *const lookup = CONTAINER_OF(request, struct lookup, request);
    struct lookup_observer *const observer = lookup->observer;
    struct address_list found = {0};
    /* The families alternate, so that a dead route for one of them costs a single wait. */
    const bool six_first = answers != NULL && answers->ai_family == AF_INET6;
    const struct addrinfo *cursors[] = {answers, answers};
    for (size_t round = 0; round < LOOKUP_ADDRESSES_MAX; round++) {
        take_next(&cursors[0], six_first ? AF_INET6 : AF_INET, &found);
        take_next(&cursors[1], six_first ? AF_INET : AF_INET6, &found);
    }
    uv_freeaddrinfo(answers);
    free(lookup);
    pending--;
    if (observer != NULL) {
        observer->on_found(observer, &found, status);
    }
}

struct lookup *lookup_start(const char *name, struct lookup_observer *observer)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct lookup *const lookup = memory_zeroed(sizeof *lookup);
    lookup->observer = observer;
    offload_prepare();
    if (pending >= CONNECTIONS_IN_ALL ||
        uv_getaddrinfo(uv_default_loop(), &lookup->request, on_resolved, name, NULL, &hints) != 0) {
        free(lookup);
        return NULL;
    }
    pending++;
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    lookup->observer = NULL;
    uv_cancel((uv_req_t *)&lookup->request);
}

bool lookup_pending(void)
{
    return pending > 0;
}
