#include "runtime/egress/name_server.h"

#include "runtime/base/io.h"
#include "runtime/egress/routes.h"

#include <arpa/nameser.h>
#include <stdalign.h>
#include <string.h>

int name_server_open(struct socket_source *source)
{
    static const int on = 1;
    const struct sockaddr_in everywhere = {.sin_family = AF_INET, .sin_port = htons(DNS_PORT)};
    int socket = source->make(source, AF_INET, SOCK_DGRAM, 0);
    if (socket >= 0 &&
        (setsockopt(socket, IPPROTO_IP, IP_PKTINFO, &on, sizeof on) != 0 ||
         setsockopt(socket, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on) != 0 ||
         bind(socket, (const struct sockaddr *)&everywhere, sizeof everywhere) != 0)) {
        io_close(&socket);
    }
    return socket;
}

bool name_server_answer(int socket, struct names *names, const char **named)
{
    char query[NS_PACKETSZ];
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in_pktinfo))];
    struct sockaddr_in client;
    struct iovec data = {query, sizeof query};
    struct msghdr message = {.msg_name = &client,
                             .msg_namelen = sizeof client,
                             .msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const ssize_t length = recvmsg(socket, &message, 0);
    struct cmsghdr *const arrival = length >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (arrival == NULL) {
        return false;
    }
    struct buffer reply = {0};
    *named = names_answer(names, (struct bytes){query, (size_t)length}, &reply);
    if (reply.length > 0) {
        /* A resolver takes a reply only from the address that it asked. */
        struct in_pktinfo route;
        memcpy(&route, CMSG_DATA(arrival), sizeof route);
        route = (struct in_pktinfo){.ipi_spec_dst = route.ipi_addr};
        memcpy(CMSG_DATA(arrival), &route, sizeof route);
        data = (struct iovec){reply.data, reply.length};
        sendmsg(socket, &message, 0);
    }
    buffer_free(&reply);
    return true;
}
