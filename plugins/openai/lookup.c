#include "lookup.h"

#include "net/handle.h"
#include "net/thread.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The thread owns this and shares nothing, so it may outlive the connector. */
struct question {
    char host[URL_HOST_MAX + 1];
    char port[sizeof "65535"];
    bool loopback_only;
    int descriptor;
};

struct finding {
    int error; /* From getaddrinfo. */
    struct addresses addresses;
};

/* Half the room is kept for each family, in case the other has no route. */
static void collect(struct addresses *addresses, const struct addrinfo *list, bool loopback_only)
{
    size_t taken[2] = {0};
    for (; list != NULL; list = list->ai_next) {
        const struct address address = address_from_socket(list->ai_addr);
        size_t *const count = &taken[list->ai_family == AF_INET6];
        if (*count < ADDRESSES_MAX / 2 && list->ai_addrlen <= sizeof addresses->each[0] &&
            (!loopback_only || address_is_loopback(&address))) {
            memcpy(&addresses->each[addresses->count++], list->ai_addr, list->ai_addrlen);
            ++*count;
        }
    }
}

static void *ask(void *argument)
{
    struct question *const question = argument;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    struct finding finding = {.error = getaddrinfo(question->host, question->port, &hints, &list)};
    if (finding.error == 0) {
        collect(&finding.addresses, list, question->loopback_only);
        freeaddrinfo(list);
    }
    send(question->descriptor, &finding, sizeof finding, MSG_NOSIGNAL);
    close(question->descriptor);
    free(question);
    return NULL;
}

static void on_finding(uv_poll_t *poll, int status, int events)
{
    struct lookup *const lookup = poll->data;
    struct finding finding = {.error = EAI_AGAIN};
    (void)events;
    if (recv(lookup->descriptor, &finding, sizeof finding, 0) < 0 && errno == EAGAIN &&
        status == 0) {
        return;
    }
    lookup_close(lookup);
    if (finding.addresses.count > 0) {
        const union socket_address best = lookup->known.each[0];
        lookup->known = finding.addresses;
        lookup_prefer(lookup, &best);
    } else {
        lookup->cause = finding.error != 0 ? gai_strerror(finding.error) : "it is not on loopback";
    }
    const uv_timer_cb finished = lookup->finished;
    lookup->finished = NULL;
    if (finished != NULL) {
        finished(lookup->waiter);
    }
}

bool lookup_refresh(struct lookup *lookup)
{
    if (lookup->poll != NULL) {
        return true;
    }
    int ends[2];
    lookup->cause = "there is no descriptor or thread to spare";
    /* Unlike a datagram socket, this tells of its peer's close if the finding cannot be sent. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return false;
    }
    uv_poll_t *const poll = net_allocate(sizeof *poll);
    if (uv_poll_init(net_loop_uv(lookup->loop), poll, ends[0]) != 0) {
        close(ends[0]);
        close(ends[1]);
        free(poll);
        return false;
    }
    poll->data = lookup;
    uv_poll_start(poll, UV_READABLE, on_finding);
    const struct url *const hop = config_first_hop(lookup->config);
    struct question *const question = net_allocate(sizeof *question);
    memcpy(question->host, hop->host, sizeof question->host);
    snprintf(question->port, sizeof question->port, "%u", hop->port);
    question->loopback_only = !lookup->config->service.secure;
    question->descriptor = ends[1];
    lookup->descriptor = ends[0];
    lookup->poll = poll;
    pthread_t thread;
    if (net_thread_start(&thread, ask, question) != 0) {
        lookup_close(lookup);
        close(ends[1]);
        free(question);
        return false;
    }
    pthread_detach(thread);
    return true;
}

void lookup_prefer(struct lookup *lookup, const union socket_address *address)
{
    union socket_address *const each = lookup->known.each;
    for (size_t index = 0; index < lookup->known.count; index++) {
        const union socket_address found = each[index];
        if (memcmp(&found.any, &address->any, address_socket_length(address)) == 0) {
            each[index] = each[0];
            each[0] = found;
        }
    }
}

void lookup_close(struct lookup *lookup)
{
    if (lookup->poll != NULL) {
        net_close_and_free((uv_handle_t *)lookup->poll, lookup->poll);
        close(lookup->descriptor);
        lookup->poll = NULL;
    }
}
