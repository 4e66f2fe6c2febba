/* MCP on a TCP port of 127.0.0.1, behind a token. It shows a connector with a thread of its own,
 * settings, a credential and a diagnosis. SPDX-License-Identifier: 0BSD
 *
 * A peer sends the token on its first line, and then one message on each line. The thread serves
 * one peer and one message at a time, so it can simply block. tcp.json may set "port".
 *
 *   cc -shared -fPIC -pthread $(pkg-config --cflags sonbal-connector) -o tcp.so tcp.c -ljansson
 *   sonbal --connector ./tcp.so --credential-file tcp=TOKEN_FILE
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* For accept4, pipe2 and explicit_bzero. */
#endif

#include <sonbal/connector.h>

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

enum { USUAL_PORT = 7334, TOKEN_MAX = 256, GREETING_MS = 5000, FOR_EVER = -1 };

static const char token_cure[] = "pass one of up to 255 bytes with --credential-file tcp=PATH";

/* A connector starts once in a process, so statics will do. */
static const struct sonbal_host *host;
static struct sockaddr_in address;
static char token[TOKEN_MAX + 1];
static int listener;
static int stop_pipe[2]; /* Closing its write end tells the thread to stop. */
static pthread_t thread;

/* The loop thread fills this in and posts `ready`; then it is the connector's thread's. */
static struct {
    sem_t ready;
    char *line;
    size_t length;
} answer;

/* Only the pages that get used cost memory. */
static char input[SONBAL_MESSAGE_MAX + 1];
static size_t received;

/* Returns false at a timeout, or if the server stops while the descriptor is not ready. */
static bool wait_for(int descriptor, short events, int milliseconds)
{
    struct pollfd both[] = {{descriptor, events, 0}, {stop_pipe[0], POLLIN, 0}};
    while (poll(both, 2, milliseconds) < 0 && errno == EINTR) {
    }
    return both[0].revents != 0 && (events == POLLOUT || both[1].revents == 0);
}

/* Reads until `input` starts with a line, and returns its length with the newline; or 0. */
static size_t read_line(int peer, size_t limit, int milliseconds)
{
    const char *end = memchr(input, '\n', received);
    while (end == NULL && received < limit && wait_for(peer, POLLIN, milliseconds)) {
        const ssize_t count = read(peer, input + received, limit - received);
        if (count <= 0) {
            return 0;
        }
        end = memchr(input + received, '\n', (size_t)count);
        received += (size_t)count;
    }
    return end != NULL ? (size_t)(end - input) + 1 : 0;
}

static void drop_line(size_t length)
{
    memmove(input, input + length, received -= length);
    explicit_bzero(input + received, length);
}

/* The time that it takes does not depend on how much of the token is right. */
static bool is_token(const char *line)
{
    const size_t length = strlen(token);
    unsigned difference = strcspn(line, "\r\n") != length;
    for (size_t index = 0; index < length; index++) {
        difference |= (unsigned char)(line[index] ^ token[index]);
    }
    return difference == 0;
}

static bool send_answer(int peer)
{
    size_t sent = 0;
    ssize_t count = 0;
    while (sent < answer.length && wait_for(peer, POLLOUT, FOR_EVER) &&
           (count = write(peer, answer.line + sent, answer.length - sent)) > 0) {
        sent += (size_t)count;
    }
    free(answer.line);
    return sent == answer.length;
}

static void serve_peer(int peer, const char *name)
{
    sonbal_client client = 0;
    received = 0;
    size_t length = read_line(peer, TOKEN_MAX + 2, GREETING_MS);
    if (length == 0 || !is_token(input)) {
        host->log(host, SONBAL_LOG_WARNING, "refused a peer that did not send the token");
        return;
    }
    if (host->client_open(host, SONBAL_TRANSPORT_STREAM, &client) != SONBAL_OK) {
        return;
    }
    do {
        drop_line(length);
        length = read_line(peer, sizeof input, FOR_EVER);
        const struct sonbal_message message = {
            .size = sizeof message, .body = input, .body_length = length - 1, .peer = name};
        if (length == 0 || host->submit(host, client, &message, NULL) != SONBAL_OK) {
            break;
        }
        /* After SONBAL_OK the reply always comes, even at a shutdown. */
        while (sem_wait(&answer.ready) != 0) {
        }
    } while (send_answer(peer));
    host->client_close(host, client);
}

static void *serve(void *unused)
{
    while (wait_for(listener, POLLIN, FOR_EVER)) {
        struct sockaddr_in from = {0};
        socklen_t size = sizeof from;
        const int peer =
            accept4(listener, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (peer >= 0) {
            char name[32];
            snprintf(name, sizeof name, "127.0.0.1:%u", ntohs(from.sin_port));
            serve_peer(peer, name);
            close(peer);
        }
    }
    host->stopped(host);
    return unused;
}

/* On the loop thread. The reply is only lent, so the other thread gets a copy. */
static void on_reply(void *state, const struct sonbal_output *reply)
{
    (void)state;
    answer.line = malloc(reply->body_length + 1);
    if (answer.line == NULL) {
        abort();
    }
    memcpy(answer.line, reply->body, reply->body_length);
    answer.line[reply->body_length] = '\n';
    answer.length = reply->body_length > 0 ? reply->body_length + 1 : 0;
    sem_post(&answer.ready);
}

static bool read_settings(const struct sonbal_settings *settings)
{
    json_t *const config = json_loads(settings->config, 0, NULL);
    json_int_t port = USUAL_PORT;
    bool valid = true;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (config, key, value) {
        port = strcmp(key, "port") == 0 && json_is_integer(value) ? json_integer_value(value) : -1;
        if (port < 0 || port > UINT16_MAX) {
            host->reject_setting(host, key, "the only setting is \"port\"; give it 0 to 65535");
            valid = false;
        }
    }
    json_decref(config);
    /* A check stays off the port that real clients know. */
    address = (struct sockaddr_in){.sin_family = AF_INET,
                                   .sin_port = htons(settings->checking ? 0 : (uint16_t)port),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return valid;
}

static bool read_token(void)
{
    const int descriptor = host->take_credential(host);
    if (descriptor < 0) {
        return false;
    }
    size_t length = 0;
    for (ssize_t count; (count = read(descriptor, token + length, TOKEN_MAX - length)) > 0;) {
        length += (size_t)count;
    }
    close(descriptor);
    length = strcspn(token, "\r\n");
    token[length] = '\0';
    return length > 0 && length < TOKEN_MAX;
}

static bool listen_on_port(void)
{
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        close(listener);
        return false;
    }
    return true;
}

static bool start_thread(void)
{
    if (sem_init(&answer.ready, 0, 0) != 0 || pipe2(stop_pipe, O_CLOEXEC) != 0) {
        return false;
    }
    if (pthread_create(&thread, NULL, serve, NULL) != 0) {
        close(stop_pipe[0]);
        close(stop_pipe[1]);
        return false;
    }
    return true;
}

static enum sonbal_result start(const struct sonbal_host *given,
                                const struct sonbal_settings *settings, void **state)
{
    (void)state;
    host = given;
    char line[128];
    /* The header can be newer than the host. `checking` and `peer` came with set_state. */
    if (host->size <= offsetof(struct sonbal_host, set_state)) {
        snprintf(line, sizeof line, "this Sonbal is too old; upgrade it");
    } else if (!read_settings(settings)) {
        return SONBAL_FAILED;
    } else if (!read_token()) {
        snprintf(line, sizeof line, "there is no token; %s", token_cure);
    } else if (!listen_on_port()) {
        snprintf(line, sizeof line, "cannot listen; set another port in tcp.json");
    } else if (!start_thread()) {
        snprintf(line, sizeof line, "cannot start a thread; raise the limit on processes");
        close(listener);
    } else {
        snprintf(line, sizeof line, "listening on 127.0.0.1:%u", ntohs(address.sin_port));
        host->log(host, SONBAL_LOG_INFO, line);
        host->set_state(host, SONBAL_STATE_READY, line);
        return SONBAL_OK;
    }
    host->log(host, SONBAL_LOG_ERROR, line);
    explicit_bzero(token, sizeof token);
    return SONBAL_FAILED;
}

static void stop(void *state)
{
    (void)state;
    close(stop_pipe[1]);
}

static void destroy(void *state)
{
    (void)state;
    pthread_join(thread, NULL);
    close(stop_pipe[0]);
    close(listener);
    explicit_bzero(token, sizeof token);
}

/* It takes the steps of start, and reports each. A rejected setting is reported by the host. */
static void diagnose(const struct sonbal_host *given, const struct sonbal_settings *settings)
{
    host = given;
    if (host->size <= offsetof(struct sonbal_host, set_state) || !read_settings(settings)) {
        return;
    }
    if (read_token()) {
        host->report(host, "token", SONBAL_CHECK_OK, settings->credential_source, NULL);
    } else {
        host->report(host, "token", SONBAL_CHECK_FAILED, "there is none", token_cure);
    }
    explicit_bzero(token, sizeof token);
    if (listen_on_port()) {
        host->report(host, "port", SONBAL_CHECK_OK, "it is free", NULL);
        close(listener);
    } else {
        host->report(host, "port", SONBAL_CHECK_FAILED, "it is in use",
                     "stop the server that has it, or set another in tcp.json");
    }
}

SONBAL_CONNECTOR(.name = "tcp", .summary = "MCP on a loopback port, behind a token", .start = start,
                 .on_reply = on_reply, .stop = stop, .destroy = destroy, .diagnose = diagnose);
