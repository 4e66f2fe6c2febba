#include "runtime/egress/lookup.h"

#include "runtime/base/memory.h"
#include "runtime/base/offload.h"
#include "runtime/egress/connection.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

struct lookup {
    uv_getaddrinfo_t request;
    uv_work_t marking;
    struct lookup_observer *observer; /* NULL once cancelled. */
    struct address_list found;
    int error;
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

/* On a thread, since the kernel makes it wait while any interface is being changed. */
static void mark_own(uv_work_t *marking)
{
    struct lookup *const lookup = CONTAINER_OF(marking, struct lookup, marking);
    struct address_list *const found = &lookup->found;
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) {
        lookup->error = uv_translate_sys_error(errno);
        found->count = 0;
        return;
    }
    for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
        const int family = each->ifa_addr != NULL ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET || family == AF_INET6) {
            const struct address own = address_from_socket(each->ifa_addr);
            for (size_t index = 0; index < found->count; index++) {
                found->is_own[index] |= address_equal(&found->items[index], &own);
            }
        }
    }
    freeifaddrs(all);
}

static void on_marked(uv_work_t *marking, int status)
{
    struct lookup *const lookup = CONTAINER_OF(marking, struct lookup, marking);
    (void)status;
    pending--;
    if (lookup->observer != NULL) {
        lookup->observer->on_found(lookup->observer, &lookup->found, lookup->error);
    }
    free(lookup);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *answers)
{
    struct lookup *const lookup = CONTAINER_OF(request, struct lookup, request);
    /* The families alternate, so that a dead route for one of them costs a single wait. */
    const bool six_first = answers != NULL && answers->ai_family == AF_INET6;
    const struct addrinfo *cursors[] = {answers, answers};
    for (size_t round = 0; round < LOOKUP_ADDRESSES_MAX; round++) {
        take_next(&cursors[0], six_first ? AF_INET6 : AF_INET, &lookup->found);
        take_next(&cursors[1], six_first ? AF_INET : AF_INET6, &lookup->found);
    }
    uv_freeaddrinfo(answers);
    lookup->error = status;
    if (lookup->observer != NULL && status == 0) {
        uv_queue_work(uv_default_loop(), &lookup->marking, mark_own, on_marked);
    } else {
        on_marked(&lookup->marking, 0);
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
