#include "runtime/egress/handshake.h"

#include "runtime/base/io.h"
#include "runtime/egress/routes.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

/* Room for a burst of SYNs, since the kernel repeats a lost one only after a second. */
enum { QUEUE_BYTES = 1024 * 1024 };

enum { TCP_FLAGS_OFFSET = 13, TCP_SEQUENCE_OFFSET = 4 };

/* Each is two steps of a socket filter, which drop the packet unless the loaded value fits. */
#define REQUIRE_EQUAL(value)                                                                       \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), BPF_STMT(BPF_RET | BPF_K, 0)
#define REQUIRE_UNEQUAL(value)                                                                     \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, 0)

/* The headers of a segment with no IP options. The filter passes no other. */
struct segment {
    struct ip ip;
    struct tcphdr tcp;
};

static bool set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/* The raw socket would get a copy of every segment in the network. This passes only a SYN for a
 * foreign address, and the reset with which the kernel answers a SYN on the loopback. */
static bool attach_filter(int raw)
{
    static struct sock_filter steps[] = {
        /* No IP options. */
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
        REQUIRE_EQUAL((IPVERSION << 4) | (sizeof(struct ip) / 4)),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, sizeof(struct ip) + TCP_FLAGS_OFFSET),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 7),
        /* These seven steps are for a reset. */
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(struct ip) + TCP_SEQUENCE_OFFSET),
        REQUIRE_EQUAL(0),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct ip, ip_src)),
        REQUIRE_EQUAL(IN_LOOPBACKNET),
        BPF_STMT(BPF_RET | BPF_K, sizeof(struct segment)),
        /* The rest are for a SYN. */
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
        REQUIRE_EQUAL(TH_SYN),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct ip, ip_dst)),
        REQUIRE_UNEQUAL(IN_LOOPBACKNET),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ip, ip_dst)),
        REQUIRE_UNEQUAL(ROUTES_OWN_ADDRESS),
        BPF_STMT(BPF_RET | BPF_K, sizeof(struct segment)),
    };
    const struct sock_fprog program = {COUNT_OF(steps), steps};
    return setsockopt(raw, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

int handshake_open(struct socket_source *source)
{
    int raw = source->make(source, AF_INET, SOCK_RAW, IPPROTO_TCP);
    if (raw >= 0 && !(attach_filter(raw) && set_option(raw, IPPROTO_IP, IP_HDRINCL, 1) &&
                      set_option(raw, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES))) {
        io_close(&raw);
    }
    return raw;
}

enum handshake_event handshake_read(int raw, struct handshake *handshake)
{
    struct segment segment;
    if (recv(raw, &segment, sizeof segment, 0) != sizeof segment) {
        return HANDSHAKE_NONE;
    }
    const struct sockaddr_in from = {AF_INET, segment.tcp.th_sport, segment.ip.ip_src, {0}};
    const struct sockaddr_in to = {AF_INET, segment.tcp.th_dport, segment.ip.ip_dst, {0}};
    if ((segment.tcp.th_flags & TH_RST) != 0) {
        *handshake = (struct handshake){.client = to, .target = from};
        return HANDSHAKE_CLOSED;
    }
    *handshake = (struct handshake){from, to, ntohl(segment.tcp.th_seq)};
    return HANDSHAKE_HELD;
}

/* TCP's checksum covers the two addresses, which end the IP header, the protocol and the length. */
static uint16_t checksum(const struct segment *segment)
{
    uint8_t bytes[sizeof *segment];
    memcpy(bytes, segment, sizeof bytes);
    uint32_t sum = IPPROTO_TCP + sizeof segment->tcp;
    for (size_t at = offsetof(struct ip, ip_src); at < sizeof *segment; at += 2) {
        sum += (uint32_t)bytes[at] << 8 | bytes[at + 1];
    }
    while (sum > UINT16_MAX) {
        sum = (sum & UINT16_MAX) + (sum >> 16);
    }
    return htons((uint16_t)~sum);
}

void handshake_refuse(int raw, const struct handshake *handshake)
{
    struct segment reset = {
        .ip = {.ip_v = IPVERSION,
               .ip_hl = sizeof reset.ip / 4,
               .ip_ttl = IPDEFTTL,
               .ip_p = IPPROTO_TCP,
               .ip_src = handshake->target.sin_addr,
               .ip_dst = handshake->client.sin_addr},
        .tcp = {.th_sport = handshake->target.sin_port,
                .th_dport = handshake->client.sin_port,
                .th_ack = htonl(handshake->sequence + 1),
                .th_off = sizeof reset.tcp / 4,
                .th_flags = TH_RST | TH_ACK},
    };
    reset.tcp.th_sum = checksum(&reset);
    /* If this one is lost, the repeated SYN gets another. */
    sendto(raw, &reset, sizeof reset, 0, (const struct sockaddr *)&handshake->client,
           sizeof handshake->client);
}

bool handshake_bind(int socket, const struct handshake *handshake)
{
    /* Repair mode lets bind() share a port on which a job listens. SO_REUSEADDR, which leaving that
     * mode clears, lets a job start to listen there later. */
    return set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1) &&
           set_option(socket, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) &&
           bind(socket, (const struct sockaddr *)&handshake->target, sizeof handshake->target) ==
               0 &&
           set_option(socket, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP) &&
           set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
}
