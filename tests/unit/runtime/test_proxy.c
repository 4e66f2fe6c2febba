#include "runtime/egress/connection.h"
#include "runtime/egress/head.h"
#include "tests/unit/proxy_rig.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";

struct tunnel {
    int client;
    int server;
};

static struct tunnel open_tunnel(void)
{
    rig_allow("app.test");
    const int client = rig_connect("app.test");
    const int server = rig_accept();
    rig_expect(client, established);
    return (struct tunnel){client, server};
}

static void the_address_that_was_judged_is_the_one_dialled(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    assert_int_equal(rig.lookups, 1);
    close(tunnel.client);
    rig_expect_end(tunnel.server, 0);
    rig_expect_error(rig_connect("app.test"), "502", "unknown node");
    assert_int_equal(rig.refusals.targets.count, 0);
}

static void a_refused_name_is_never_looked_up(void **state)
{
    (void)state;
    rig_allow("*.app.test");
    rig_expect_error(rig_connect("secret.evilapp.test"), "403", "no rule allows it");
    assert_int_equal(rig.lookups, 0);
    assert_int_equal(rig.refusals.targets.count, 1);
}

static void a_wildcard_does_not_reach_a_name_that_resolves_to_loopback(void **state)
{
    (void)state;
    rig_allow("*.app.test");
    rig_expect_error(rig_connect("www.app.test"), "403", "exact rule");
    assert_int_equal(rig.lookups, 1);
}

static void deny(const char *host)
{
    struct hostname_rules rules = {0};
    assert_null(hostname_rules_add(&rules, host, HOSTNAME_DENY, "file:1"));
    network_configure(rig.network, &rules, &(struct port_list){0});
    hostname_rules_free(&rules);
}

static void a_new_deny_resets_the_tunnels_that_it_covers(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    deny("other.test");
    rig_send(tunnel.client, "still here");
    rig_expect(tunnel.server, "still here");
    deny("app.test");
    rig_expect_end(tunnel.client, ECONNRESET);
    rig_expect_end(tunnel.server, ECONNRESET);
}

static void a_tunnel_outlives_its_rule_its_proxy_and_a_half_close(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    rig_allow(NULL);
    rig_expect_error(rig_connect("app.test"), "403", "app.test");
    rig_send(tunnel.client, "question");
    shutdown(tunnel.client, SHUT_WR);
    proxy_close(rig.proxy);
    rig.proxy = NULL;
    rig_expect(tunnel.server, "question");
    rig_send(tunnel.server, "answer");
    rig_expect_end(tunnel.server, 0);
    rig_expect(tunnel.client, "answer");
    rig_expect_end(tunnel.client, 0);
}

/* Sends enough at once to put that direction on the kernel's own path. */
static void send_bulk(int from, int to)
{
    char *const bulk = text_format("%030000d", 0);
    rig_send(from, bulk);
    rig_expect(to, bulk);
    free(bulk);
}

/* splice() stops at an urgent byte, and would never get past it. */
static void urgent_data_does_not_stall_a_bulk_transfer(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    send_bulk(tunnel.client, tunnel.server);
    assert_int_equal(send(tunnel.client, "!", 1, MSG_OOB), 1);
    assert_int_equal(send(tunnel.client, "after", 5, 0), 5);
    close(tunnel.client);
    rig_expect(tunnel.server, "after");
    rig_expect_end(tunnel.server, 0);
}

static void a_reset_is_passed_on_as_a_reset(void **state)
{
    (void)state;
    for (int bulk = 0; bulk < 2; bulk++) {
        const struct linger abrupt = {1, 0};
        rig.lookups = 0;
        const struct tunnel tunnel = open_tunnel();
        if (bulk) {
            send_bulk(tunnel.server, tunnel.client);
        }
        setsockopt(tunnel.server, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
        close(tunnel.server);
        rig_expect_end(tunnel.client, ECONNRESET);
    }
}

static void a_slow_reader_holds_the_writer_back_and_loses_nothing(void **state)
{
    enum { STALLS = 100, LIMIT = 64 * 1024 * 1024 };
    struct buffer sent = {0};
    struct dice dice = {{3, 3, 3}};
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    for (int stalls = 0; stalls < STALLS; uv_run(uv_default_loop(), UV_RUN_NOWAIT)) {
        char piece[32768];
        memset(piece, (int)('a' + dice_below(&dice, 26)), sizeof piece);
        const ssize_t count = send(tunnel.server, piece, sizeof piece, MSG_DONTWAIT);
        buffer_append(&sent, piece, count > 0 ? (size_t)count : 0);
        stalls = count > 0 ? 0 : stalls + 1;
        assert_true(sent.length < LIMIT);
    }
    close(tunnel.server);
    rig_expect(tunnel.client, sent.data);
    rig_expect_end(tunnel.client, 0);
    buffer_free(&sent);
}

static void plain_http_goes_to_the_host_that_was_judged_and_only_once(void **state)
{
    char text[512];
    (void)state;
    rig_allow("app.test");
    const int client = rig_visit("PO");
    snprintf(text, sizeof text,
             "ST http://user@App.test:%u?q HTTP/1.1\r\nHost: other.test\r\nEmpty:\r\n"
             "Proxy-Authorization: x\r\nConnection: keep-alive\r\nContent-Length: 4\r\n\r\nbo",
             rig.port);
    rig_send(client, text);
    const int server = rig_accept();
    rig_send(client, "dy");
    snprintf(text, sizeof text,
             "POST /?q HTTP/1.1\r\nHost: App.test:%u\r\nEmpty: \r\nContent-Length: 4\r\n"
             "Connection: close\r\n\r\nbody",
             rig.port);
    rig_expect(server, text);
    rig_send(server, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Made\r\nConnection: keep-");
    rig_expect(client, "HTTP/1.1 100 Continue\r\n\r\n");
    rig_send(server, "alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n");
    close(server);
    rig_expect(client, "HTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n"
                       "Connection: close\r\n\r\n0\r\n\r\n");
    rig_expect_end(client, 0);
}

static void an_answer_that_is_not_http_is_a_bad_gateway(void **state)
{
    char text[128];
    (void)state;
    rig_allow("app.test");
    snprintf(text, sizeof text, "GET http://app.test:%u/ HTTP/1.1\r\n\r\n", rig.port);
    const int client = rig_visit(text);
    const int server = rig_accept();
    rig_send(server, "SSH-2.0-test\r\n");
    rig_expect_error(client, "502", "not HTTP");
    close(server);
}

static void a_bad_request_is_told_what_is_wrong(void **state)
{
    static const char *const cases[][2] = {
        {"\x05\x01\x02", "SOCKS"},
        {"GET / HTTP/1.1\r\nHost: app.test\r\n\r\n", "whole http:// URL"},
        {"GET https://app.test/ HTTP/1.1\r\n\r\n", "use CONNECT"},
        {"CONNECT app.test HTTP/1.1\r\n\r\n", "no port"},
        {"CONNECT a@app.test:1 HTTP/1.1\r\n\r\n", "not a host"},
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        rig_expect_error(rig_visit(cases[index][0]), "400", cases[index][1]);
    }
    char *const long_head = text_format("GET / HTTP/1.1\r\nA: %0*d", HEAD_BYTES_MAX, 0);
    rig_expect_error(rig_visit(long_head), "431", "64 KiB");
    free(long_head);
}

static void connections_past_the_limit_are_turned_away(void **state)
{
    int idle[CONNECTIONS_PER_NETWORK];
    struct rlimit files;
    (void)state;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    for (size_t index = 0; index < COUNT_OF(idle); index++) {
        idle[index] = rig_visit("G");
    }
    rig_expect_error(rig_visit(""), "503", "too many");
    shutdown(idle[0], SHUT_WR);
    rig_expect_end(idle[0], 0);
    rig_expect_error(rig_connect("app.test"), "403", "app.test");
    for (size_t index = 1; index < COUNT_OF(idle); index++) {
        close(idle[index]);
    }
}

static void a_client_that_stalls_is_closed(void **state)
{
    (void)state;
    const int silent = rig_visit("");
    rig_skip(30000);
    rig_expect_end(silent, 0);
}

static void a_lookup_that_hangs_is_a_bad_gateway(void **state)
{
    (void)state;
    rig.lookups_hang = true;
    rig_allow("app.test");
    const int client = rig_connect("app.test");
    /* By this answer the first request, which was sent earlier, has been read. */
    rig_expect_error(rig_connect("other.test"), "403", "other.test");
    rig_skip(30000);
    rig_expect_error(client, "502", "temporary failure");
}

static void a_server_that_never_answers_is_a_gateway_timeout(void **state)
{
    (void)state;
    /* With its queue full, the listener ignores whoever comes next. */
    assert_int_equal(listen(rig.listener, 0), 0);
    rig_allow("127.0.0.1");
    const int first = rig_connect("127.0.0.1");
    rig_expect(first, established);
    const int second = rig_connect("127.0.0.1");
    rig_expect_error(rig_connect("other.test"), "403", "other.test");
    rig_skip(30000);
    rig_expect_error(second, "504", "timed out");
    close(first);
}

static void stay_silent(int minutes)
{
    while (minutes-- > 0) {
        rig_skip(60000);
    }
}

static void a_tunnel_is_reset_after_a_silent_hour(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    for (int round = 0; round < 2; round++) {
        stay_silent(60);
        rig_send(tunnel.client, "still here");
        rig_expect(tunnel.server, "still here");
    }
    stay_silent(61);
    rig_expect_end(tunnel.client, ECONNRESET);
    rig_expect_end(tunnel.server, ECONNRESET);
}

static void a_half_closed_tunnel_is_reset_after_five_silent_minutes(void **state)
{
    (void)state;
    const struct tunnel tunnel = open_tunnel();
    const int server = dup(tunnel.server);
    shutdown(tunnel.client, SHUT_WR);
    rig_expect_end(tunnel.server, 0);
    stay_silent(5);
    rig_send(server, "late");
    rig_expect(tunnel.client, "late");
    stay_silent(6);
    rig_expect_end(tunnel.client, ECONNRESET);
    close(server);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(the_address_that_was_judged_is_the_one_dialled),
        RIGGED(a_refused_name_is_never_looked_up),
        RIGGED(a_wildcard_does_not_reach_a_name_that_resolves_to_loopback),
        RIGGED(a_new_deny_resets_the_tunnels_that_it_covers),
        RIGGED(a_tunnel_outlives_its_rule_its_proxy_and_a_half_close),
        RIGGED(urgent_data_does_not_stall_a_bulk_transfer),
        RIGGED(a_reset_is_passed_on_as_a_reset),
        RIGGED(a_slow_reader_holds_the_writer_back_and_loses_nothing),
        RIGGED(plain_http_goes_to_the_host_that_was_judged_and_only_once),
        RIGGED(an_answer_that_is_not_http_is_a_bad_gateway),
        RIGGED(a_bad_request_is_told_what_is_wrong),
        RIGGED(connections_past_the_limit_are_turned_away),
        RIGGED(a_client_that_stalls_is_closed),
        RIGGED(a_lookup_that_hangs_is_a_bad_gateway),
        RIGGED(a_server_that_never_answers_is_a_gateway_timeout),
        RIGGED(a_tunnel_is_reset_after_a_silent_hour),
        RIGGED(a_half_closed_tunnel_is_reset_after_five_silent_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
