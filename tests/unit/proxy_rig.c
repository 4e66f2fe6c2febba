#include "tests/unit/proxy_rig.h"

#include "runtime/base/io.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { PATIENCE_MS = 20000 };

struct rig rig;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    static union socket_address address;
    static struct addrinfo answer = {
        .ai_family = AF_INET, .ai_addrlen = sizeof address.v4, .ai_addr = &address.any};
    (void)name;
    (void)service;
    (void)req;
    while (rig.lookups_hang) {
        poll(NULL, 0, 1);
    }
    if (rig.lookups++ > 0) {
        return EAI_NONAME;
    }
    address = address_to_socket(&address_loopback4, 0);
    *pai = &answer;
    return 0;
}

void freeaddrinfo(struct addrinfo *ai)
{
    (void)ai;
}

static int make_socket(struct socket_source *source, int family, int type, int protocol)
{
    (void)source;
    return socket(family, type | SOCK_CLOEXEC, protocol);
}

int rig_open(void **state)
{
    static struct socket_source source = {make_socket};
    union socket_address name = address_to_socket(&address_loopback4, 0);
    socklen_t length = sizeof name.v4;
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    rig.lookups = 0;
    rig.listener = make_socket(NULL, AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(rig.listener, &name.any, length), 0);
    assert_int_equal(listen(rig.listener, 8), 0);
    assert_int_equal(getsockname(rig.listener, &name.any, &length), 0);
    rig.port = ntohs(name.v4.sin_port);
    rig.network = network_open(&source);
    rig.proxy = proxy_open(rig.network, &rig.refusals, &rig.proxy_port);
    return rig.proxy == NULL;
}

/* Fails if any handle outlives the network. */
int rig_close(void **state)
{
    (void)state;
    rig.lookups_hang = false;
    if (rig.proxy != NULL) {
        proxy_close(rig.proxy);
    }
    network_close(rig.network);
    refusals_free(&rig.refusals);
    io_close(&rig.listener);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return uv_loop_close(uv_default_loop());
}

void rig_allow(const char *host)
{
    struct hostname_rules rules = {0};
    if (host != NULL) {
        char *const pattern = text_format("%s:%u", host, rig.port);
        assert_null(hostname_rules_add(&rules, pattern, HOSTNAME_ALLOW, "file:1"));
        free(pattern);
    }
    network_configure(rig.network, &rules, &(struct port_list){0});
    hostname_rules_free(&rules);
}

static void wait_for(int socket, short events)
{
    const uint64_t deadline = io_now_ms() + PATIENCE_MS;
    struct pollfd watch = {.fd = socket, .events = events};
    do {
        assert_true(io_now_ms() < deadline);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    } while (poll(&watch, 1, 1) <= 0);
}

struct leap {
    uint64_t milliseconds;
    bool found;
};

static void skip_timer(uv_handle_t *handle, void *argument)
{
    struct leap *const leap = argument;
    uv_timer_t *const timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle) &&
        uv_timer_get_due_in(timer) <= leap->milliseconds &&
        uv_timer_get_due_in(timer) + PATIENCE_MS > leap->milliseconds &&
        uv_timer_get_due_in(timer) > 0) {
        uv_timer_start(timer, timer->timer_cb, 0, uv_timer_get_repeat(timer));
        leap->found = true;
    }
}

void rig_skip(uint64_t milliseconds)
{
    const uint64_t deadline = io_now_ms() + PATIENCE_MS;
    struct leap leap = {.milliseconds = milliseconds};
    while (!leap.found) {
        assert_true(io_now_ms() < deadline);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        uv_walk(uv_default_loop(), skip_timer, &leap);
    }
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

void rig_send(int socket, const char *text)
{
    while (*text != '\0') {
        wait_for(socket, POLLOUT);
        const ssize_t count = send(socket, text, strlen(text), MSG_DONTWAIT);
        assert_true(count > 0);
        text += count;
    }
}

int rig_visit(const char *text)
{
    const union socket_address name = address_to_socket(&address_loopback4, rig.proxy_port);
    const int client = make_socket(NULL, AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, &name.any, sizeof name.v4), 0);
    rig_send(client, text);
    return client;
}

int rig_connect(const char *host)
{
    char *const request = text_format("CONNECT %s:%u HTTP/1.0\r\n\r\n", host, rig.port);
    const int client = rig_visit(request);
    free(request);
    return client;
}

int rig_accept(void)
{
    wait_for(rig.listener, POLLIN);
    return accept(rig.listener, NULL, NULL);
}

static ssize_t receive(int socket, struct buffer *received, size_t limit)
{
    wait_for(socket, POLLIN);
    const ssize_t count = read(socket, buffer_reserve(received, limit), limit);
    buffer_commit(received, count > 0 ? (size_t)count : 0);
    return count;
}

void rig_expect(int socket, const char *text)
{
    struct buffer received = {0};
    const size_t length = strlen(text);
    while (received.length < length && receive(socket, &received, length - received.length) > 0) {
    }
    assert_string_equal(buffer_text(&received), text);
    buffer_free(&received);
}

void rig_expect_end(int socket, int error)
{
    struct buffer received = {0};
    const ssize_t count = receive(socket, &received, 1);
    assert_int_equal(count < 0 ? errno : 0, error);
    assert_int_equal(received.length, 0);
    buffer_free(&received);
    close(socket);
}

void rig_expect_error(int socket, const char *status, const char *words)
{
    struct buffer received = {0};
    rig_expect(socket, "HTTP/1.1 ");
    rig_expect(socket, status);
    while (receive(socket, &received, 1024) > 0) {
    }
    assert_non_null(strstr(buffer_text(&received), words));
    buffer_free(&received);
    close(socket);
}
