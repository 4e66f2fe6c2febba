/* What a private network's programs send, and the host's own proxy. The input is one DNS query,
 * which is also read as a packet, as a proxy's URL and as no_proxy. An address in an answer leads
 * back to the name that was asked, and a refusal goes back the way that its SYN came. */
#include "tests/fuzz/fuzz.h"

#include "runtime/base/io.h"
#include "runtime/egress/handshake.h"
#include "runtime/egress/names.h"
#include "runtime/egress/upstream.h"

#include <arpa/nameser.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ANSWER_RECORD_BYTES = 16, HEADERS_BYTES = 40, SOURCE_OFFSET = 12, TARGET_OFFSET = 16 };

/* It is kept from one input to the next, so that old names are forgotten. */
static struct names names;

static void check_name(struct bytes question, const char *named)
{
    struct buffer asked = {0};
    for (unsigned length = 0; (length = fuzz_byte(&question)) > 0;) {
        const struct bytes label = fuzz_take(&question, length);
        buffer_append_text(&asked, asked.length > 0 ? "." : "");
        buffer_append(&asked, label.data, label.length);
    }
    REQUIRE(asked.length == strlen(named) && strcasecmp(buffer_text(&asked), named) == 0);
    buffer_free(&asked);
}

static void try_query(struct bytes query)
{
    struct buffer reply = {0};
    const char *const named = names_answer(&names, query, &reply);
    REQUIRE(reply.length <= query.length + ANSWER_RECORD_BYTES);
    REQUIRE(reply.length == 0 || memcmp(reply.data, query.data, 2) == 0);
    if (named != NULL) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(443)};
        struct endpoint target;
        memcpy(&address.sin_addr, reply.data + reply.length - NS_INADDRSZ, NS_INADDRSZ);
        REQUIRE(names_find_target(&names, &address, &target) && !target.is_address);
        REQUIRE(strcmp(target.host, named) == 0 && target.port == 443);
        check_name((struct bytes){query.data + NS_HFIXEDSZ, query.length - NS_HFIXEDSZ}, named);
    }
    /* Two servers must not answer each other for ever. */
    struct buffer echo = {0};
    REQUIRE(names_answer(&names, buffer_bytes(&reply), &echo) == NULL && echo.length == 0);
    buffer_free(&reply);
}

static void try_packet(struct bytes packet)
{
    int ends[2];
    struct handshake handshake;
    struct endpoint target;
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    REQUIRE(send(ends[1], packet.data, packet.length, 0) == (ssize_t)packet.length);
    const enum handshake_event event = handshake_read(ends[0], &handshake);
    REQUIRE((event == HANDSHAKE_NONE) == (packet.length < HEADERS_BYTES));
    if (event == HANDSHAKE_HELD) {
        char reset[HEADERS_BYTES];
        REQUIRE(!names_find_target(&names, &handshake.target, &target) ||
                target.port == ntohs(handshake.target.sin_port));
        handshake_refuse(ends[0], &handshake);
        REQUIRE(recv(ends[1], reset, sizeof reset, MSG_DONTWAIT) == sizeof reset);
        REQUIRE(memcmp(reset + SOURCE_OFFSET, packet.data + TARGET_OFFSET, NS_INADDRSZ) == 0 &&
                memcmp(reset + TARGET_OFFSET, packet.data + SOURCE_OFFSET, NS_INADDRSZ) == 0);
    }
    io_close(&ends[0]);
    io_close(&ends[1]);
}

static void try_upstream(struct bytes input)
{
    char *const url = fuzz_text(&input);
    char *const list = fuzz_text(&input);
    struct upstream upstream = {0};
    struct strings entries = {0};
    struct endpoint local;
    REQUIRE((upstream_set_url(&upstream, url) == NULL) == upstream_is_set(&upstream));
    REQUIRE(upstream.login == NULL ||
            strcmp(upstream.login + strcspn(upstream.login, "\r\n"), "\r\n") == 0);
    upstream_split_bypasses(list, &entries);
    for (size_t index = 0; index < entries.count; index++) {
        struct endpoint named;
        if (upstream_add_bypass(&upstream, entries.items[index]) == NULL &&
            endpoint_parse(bytes_of_text(entries.items[index]), &named) == NULL) {
            REQUIRE(!upstream_carries(&upstream, &named));
        }
    }
    REQUIRE(endpoint_parse(bytes_of_text("localhost:80"), &local) == NULL &&
            !upstream_carries(&upstream, &local));
    strings_free(&entries);
    upstream_free(&upstream);
    free(list);
    free(url);
}

void fuzz_one(struct bytes input)
{
    try_query(input);
    try_packet(input);
    try_upstream(input);
}
