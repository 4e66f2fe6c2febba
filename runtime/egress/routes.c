#include "runtime/egress/routes.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* The first interface of every network namespace is its loopback. */
enum { LOOPBACK_INDEX = 1, TABLE = 100, ADDRESS_BITS = 32 };

static void add_attribute(struct buffer *body, unsigned short type, const void *value, size_t size)
{
    static const char padding[RTA_ALIGNTO] = {0};
    const struct rtattr head = {(unsigned short)RTA_LENGTH(size), type};
    buffer_append(body, &head, sizeof head);
    buffer_append(body, value, size);
    buffer_append(body, padding, RTA_ALIGN(size) - size);
}

/* Frees `body`. The kernel has queued its answer by the time that the request is sent. */
static bool request(int netlink, uint16_t type, struct buffer *body)
{
    struct nlmsghdr head = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(body->length),
                            .nlmsg_type = type,
                            .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK};
    const struct iovec parts[] = {{&head, sizeof head}, {body->data, body->length}};
    struct {
        struct nlmsghdr head;
        struct nlmsgerr outcome;
    } answer;
    const bool answered = writev(netlink, parts, COUNT_OF(parts)) > 0 &&
                          recv(netlink, &answer, sizeof answer, 0) == sizeof answer;
    const int error = answered ? -answer.outcome.error : errno;
    buffer_free(body);
    errno = error;
    return answered && error == 0;
}

static bool add_address(int netlink, uint32_t own)
{
    const struct ifaddrmsg address = {
        .ifa_family = AF_INET, .ifa_prefixlen = ADDRESS_BITS, .ifa_index = LOOPBACK_INDEX};
    struct buffer body = {0};
    buffer_append(&body, &address, sizeof address);
    add_attribute(&body, IFA_LOCAL, &own, sizeof own);
    return request(netlink, RTM_NEWADDR, &body);
}

/* Not a route of the type "local", with which the kernel would answer for every address. */
static bool add_default_route(int netlink, uint32_t own)
{
    const struct rtmsg route = {.rtm_family = AF_INET,
                                .rtm_table = TABLE,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_LINK,
                                .rtm_type = RTN_UNICAST};
    const uint32_t interface = LOOPBACK_INDEX;
    struct buffer body = {0};
    buffer_append(&body, &route, sizeof route);
    add_attribute(&body, RTA_OIF, &interface, sizeof interface);
    add_attribute(&body, RTA_PREFSRC, &own, sizeof own);
    return request(netlink, RTM_NEWROUTE, &body);
}

/* Port 0 stands for every port. */
static bool add_rule(int netlink, uint8_t protocol, uint16_t port)
{
    const struct fib_rule_hdr rule = {.family = AF_INET, .table = TABLE, .action = FR_ACT_TO_TBL};
    const struct fib_rule_port_range ports = {port, port};
    struct buffer body = {0};
    buffer_append(&body, &rule, sizeof rule);
    add_attribute(&body, FRA_IP_PROTO, &protocol, sizeof protocol);
    if (port != 0) {
        add_attribute(&body, FRA_DPORT_RANGE, &ports, sizeof ports);
    }
    return request(netlink, RTM_NEWRULE, &body);
}

bool routes_install(struct socket_source *source)
{
    const uint32_t own = htonl(ROUTES_OWN_ADDRESS);
    int netlink = source->make(source, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    const bool installed = netlink >= 0 && add_address(netlink, own) &&
                           add_default_route(netlink, own) && add_rule(netlink, IPPROTO_TCP, 0) &&
                           add_rule(netlink, IPPROTO_UDP, DNS_PORT);
    io_close(&netlink);
    return installed;
}
